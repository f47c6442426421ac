package main

import "testing"

func TestGCPercent(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 400, 4: 400, 8: 200, 16: 100, 32: 50, 500: 50} {
		if got := gcPercent(liveMiB << 20); got != want {
			t.Errorf("%d MiB give %d, want %d", liveMiB, got, want)
		}
	}
}
