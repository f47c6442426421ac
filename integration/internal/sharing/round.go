package sharing

import (
	"container/heap"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kueue-spark/kueue-spark/config"
	"github.com/kueue-spark/kueue-spark/internal/room"
)

// weightScale turns a share into a whole number, so that equal jobs compare as equal.
const weightScale = 1 << 40

// round is one decision. Its three rooms count more and more as gone, and each loses what a waiting job is promised.
type round struct {
	Plan
	cfg    config.Elastic
	now    time.Time
	tree   *room.Tree
	memory *Memory

	// free is the room as Kueue sees it now. In soon, all that is on its way back has returned. In bare, so has every grant.
	free, soon, bare room.Room
	// next is the room that Kueue will leave once it has admitted whom it can, which need not be whom we have promised it.
	next room.Room
	// empty stays so.
	empty room.Room
	// handingOver is true if a job waits for room that is on its way to it.
	handingOver bool
	// letDown are the jobs for which grants were cut, and which do not fit all the same.
	letDown []entrant
	// inVain are the attempts to make room that have failed. Many jobs of one shape would each fail alike.
	inVain sets.Set[attempt]
	// resizes gives each cut grant's place in Plan.Resize.
	resizes map[*stake]int

	holders []*holder
	stakes  map[types.UID]*stake
	pending []*stake
	waiting []*Job
	lines   map[*room.Queue]*line
}

// holder is a running elastic job.
type holder struct {
	*Job
	stakes []*stake
	// weight is its dominant share of the tree, beyond its floor.
	weight int64
}

// stake is a grant as this round leaves it.
type stake struct {
	*Grant
	holder *holder
	// kept is how many slots stay the job's, and weight that of each.
	kept   int
	weight int64
	// inFlight is true for a Pending grant that has its room.
	inFlight bool
}

// Decide returns what to do now, and updates memory as if that were done.
func Decide(w *World, memory *Memory, cfg config.Elastic, now time.Time) Plan {
	memory.forget(w, now)
	r := &round{
		Plan: Plan{Holding: sets.Set[types.UID]{}, Obstacles: map[types.UID]string{}},
		cfg:  cfg, now: now, tree: w.Tree, memory: memory,
		free: w.Tree.Empty(), soon: w.Tree.Empty(), bare: w.Tree.Empty(), empty: w.Tree.Empty(),
		stakes: map[types.UID]*stake{}, lines: map[*room.Queue]*line{}, inVain: sets.Set[attempt]{}, resizes: map[*stake]int{},
	}
	for _, j := range w.Jobs {
		r.enter(j)
	}
	// Each step sees only the room that the steps before it have left, so their order is that of the claims.
	r.next = r.free.Clone()
	r.countPending()
	r.serveWaiting()
	r.pace()
	r.keepFreedRoom()
	r.foreseeAdmissions()
	r.reviewPending()
	if starved := r.grow(); starved {
		r.rebalanceWhenDue()
	} else {
		memory.rebalanceFrom, memory.due = time.Time{}, nil
	}
	r.holdTogether()
	return r.Plan
}

func (r *round) enter(j *Job) {
	l := r.lines[j.Queue]
	if l == nil {
		l = &line{queue: j.Queue}
		r.lines[j.Queue] = l
	}
	l.elastic, l.unheard = l.elastic || j.Growth != nil, l.unheard || j.Unheard
	switch j.State {
	case Waiting:
		r.waiting, r.Contended = append(r.waiting, j), r.Contended || j.Ask != nil
	case Paced:
		l.paced, r.Contended = append(l.paced, j), true
	case Running:
		leaving := !j.LeavesBy.IsZero() && !r.reached(j.LeavesBy)
		r.free.Take(j.Queue, j.Floor, 1)
		if !leaving {
			r.soon.Take(j.Queue, j.Floor, 1)
			r.bare.Take(j.Queue, j.Floor, 1)
			l.entrants = append(l.entrants, entrant{j, promise{fitsNow, j.Floor}})
		}
		if j.Growth != nil {
			r.enterGrants(j, leaving)
		}
	}
}

func (r *round) enterGrants(j *Job, leaving bool) {
	h := &holder{Job: j}
	r.holders = append(r.holders, h)
	for _, g := range j.Growth.Grants {
		s := &stake{Grant: g, holder: h, weight: r.weigh(g.Each)}
		h.stakes, r.stakes[g.UID] = append(h.stakes, s), s
		if g.Stage == Pending {
			continue
		}
		immovable := g.Stuck
		if g.Stage != Ending && j.LeavesBy.IsZero() {
			s.kept = max(min(g.Size, g.Slots-g.Stuck), 0)
		} else if !j.LeavesBy.IsZero() && !leaving { // The operator has not stopped the job in time.
			immovable += g.Standing
		}
		immovable = min(immovable, g.Slots)
		h.weight += int64(s.kept) * s.weight
		r.free.Take(j.Queue, g.Each, g.Slots)
		r.soon.Take(j.Queue, g.Each, s.kept+immovable)
		r.bare.Take(j.Queue, g.Each, immovable)
	}
}

func (r *round) weigh(each room.Charge) int64 {
	return int64(math.Round(min(r.tree.Share(each), 1)*weightScale)) + 1
}

// reached reports whether t has come, and otherwise plans a recheck for then.
func (r *round) reached(t time.Time) bool {
	if !r.now.Before(t) {
		return true
	}
	if r.Recheck.IsZero() || t.Before(r.Recheck) {
		r.Recheck = t
	}
	return false
}

// ranking is a heap whose first item is the least.
type ranking[T any] struct {
	items   []T
	compare func(a, b T) int
}

func rank[T any](items []T, compare func(a, b T) int) *ranking[T] {
	r := &ranking[T]{slices.Clone(items), compare}
	heap.Init(r)
	return r
}

func (r *ranking[T]) Len() int           { return len(r.items) }
func (r *ranking[T]) Less(i, j int) bool { return r.compare(r.items[i], r.items[j]) < 0 }
func (r *ranking[T]) Swap(i, j int)      { r.items[i], r.items[j] = r.items[j], r.items[i] }
func (r *ranking[T]) Push(item any)      { r.items = append(r.items, item.(T)) }

func (r *ranking[T]) Pop() any {
	last := r.items[len(r.items)-1]
	r.items = r.items[:len(r.items)-1]
	return last
}
