package sharing

import (
	"cmp"
	"container/heap"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kueue-spark/kueue-spark/internal/room"
)

// attempt is all that decides whether room can be made for a job.
type attempt struct {
	ask      *room.Ask
	priority int64
	// sparesHigher is true if the jobs of a higher priority in its queue must not shrink for it.
	sparesHigher bool
}

// cut is some slots of one grant.
type cut struct {
	*stake
	slots int
}

// apply takes the slots from their job, and with a sign of -1 gives them back.
func (r *round) apply(c cut, sign int) {
	c.kept -= sign * c.slots
	c.holder.weight -= int64(sign*c.slots) * c.weight
	r.soon.Take(c.holder.Queue, c.Each, -sign*c.slots)
}

// givesFirst orders donors: the lowest priority, then the job that holds most, then the youngest.
func givesFirst(a, b *holder) int {
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(b.weight, a.weight), inLine(b.Job, a.Job))
}

// makeRoom cuts grants until a fits soon, and returns them. It cuts none that a can do without, and none at all if all would not be enough.
func (r *round) makeRoom(a attempt) []*stake {
	borrows := func(s *stake) bool { return !r.soon.WithinNominal(s.holder.Queue, s.Each, 0) }
	mayGive := func(s *stake) bool {
		neighbour := s.holder.Queue != a.ask.Queue
		outranks := a.sparesHigher && !neighbour && s.holder.Priority > a.priority
		// Such a grant would only preempt the job again.
		hasReclaimed := neighbour && s.holder.Queue.GrowthReclaims && !borrows(s)
		return s.kept > 0 && a.ask.Uses(s.Each) && !outranks && !hasReclaimed
	}
	var cuts []cut
	for _, tier := range []func(*stake) bool{
		func(s *stake) bool { return s.Stage != Provisioning && s.kept > s.Standing }, // An idle slot costs no pod.
		// Otherwise the lender's growth would take its quota back next, and pods would be shed twice.
		func(s *stake) bool { return s.Stage != Provisioning && borrows(s) },
		func(s *stake) bool { return s.Stage != Provisioning },
		func(*stake) bool { return true }, // Nodes that are being made for a grant would go to waste.
	} {
		for donors := rank(r.holders, givesFirst); donors.Len() > 0 && !r.soon.Fits(a.ask); {
			s := donors.items[0].newest(func(s *stake) bool { return mayGive(s) && tier(s) })
			if s == nil {
				heap.Pop(donors)
				continue
			}
			c := cut{s, 1}
			if s.Stage == Provisioning { // It cannot shrink before it is admitted.
				c.slots = s.kept
			}
			r.apply(c, 1)
			cuts = append(cuts, c)
			heap.Fix(donors, 0)
		}
	}
	enough := r.soon.Fits(a.ask)
	var needed []*stake
	for _, c := range slices.Backward(cuts) {
		if r.apply(c, -1); !enough || r.soon.Fits(a.ask) {
			continue
		}
		if r.apply(c, 1); !slices.Contains(needed, c.stake) {
			needed = append(needed, c.stake)
		}
	}
	return needed
}

// newest returns the youngest stake that passes test. Its executors hold the least shuffle data.
func (h *holder) newest(test func(*stake) bool) *stake {
	for _, s := range slices.Backward(h.stakes) {
		if test(s) {
			return s
		}
	}
	return nil
}

// writeSize plans the write of what s keeps.
func (r *round) writeSize(s *stake, beneficiary types.UID) {
	if s.Stage == Provisioning {
		r.Withdraw = append(r.Withdraw, s.UID)
	} else if i, planned := r.resizes[s]; planned {
		r.Resize[i].Size = s.kept
	} else {
		r.resizes[s] = len(r.Resize)
		r.Resize = append(r.Resize, Resize{s.UID, s.kept, beneficiary})
	}
}
