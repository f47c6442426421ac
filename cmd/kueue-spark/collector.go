package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGCPercent is half of Go's default, since a large heap is mostly caches.
	leastGCPercent = 50
	// leastHeadroom is how far a small heap may grow between two collections. At leastGCPercent they would take a third of our CPU.
	leastHeadroom = 16 << 20
	// smallestHeap is what Go's collector takes any smaller heap for.
	smallestHeap = 4 << 20
)

// gcPercent returns the GOGC for a heap that has live bytes in use.
func gcPercent(live uint64) int {
	return max(leastGCPercent, int(100*leastHeadroom/max(live, smallestHeap)))
}

// tuneCollector sets GOGC now, and again after every collection.
func tuneCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	garbage := new(*int) // A value without a pointer may share its allocation, and so outlive the next collection.
	runtime.AddCleanup(garbage, func(struct{}) { tuneCollector() }, struct{}{})
}
