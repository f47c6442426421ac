package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestGCPercent(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 400, 4: 400, 8: 200, 16: 100, 32: 50, 500: 50} {
		if got := gcPercent(liveMiB << 20); got != want {
			t.Errorf("%d MiB give %d, want %d", liveMiB, got, want)
		}
	}
}

func TestTheCollectorIsTunedAfterEveryCollection(t *testing.T) {
	tuneCollector()
	for round := range 3 {
		debug.SetGCPercent(leastGCPercent - 1) // No heap gives that.
		err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return percent[0].Value.Uint64() >= leastGCPercent, nil
		})
		if err != nil {
			t.Fatalf("GOGC was not set again in round %d", round)
		}
	}
}
