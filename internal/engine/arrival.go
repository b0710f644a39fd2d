package engine

import (
	"context"
	"time"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/keylock"
	"github.com/leasehub/leasehub/internal/store"
)

// arrivalPatience keeps a sender whose stream is slow to read from holding up the others.
const arrivalPatience = time.Second

// arrival is an envelope on its way in. The zero value was handed over in this process.
//
// Nothing orders the messages of different clients, but the queue nearly always does. So
// those for one instance are taken in as they were dequeued, and a Resume from one process
// does not race with the Suspend that another sent before it.
type arrival struct {
	places   []*keylock.Ticket // one for its stream, and one for each instance
	makeRoom func() error
}

// arrive must be called in the queue's order.
func (e *engine) arrive(env history.Envelope) *arrival {
	a := &arrival{}
	if !store.IsClientStream(env.Stream) {
		return a
	}
	// If it outran its own stream, it would have to park and lose its places.
	a.places = append(a.places, e.arrivals.Take(history.ReservedPrefix+"stream:"+env.Stream))
	seen := map[string]bool{}
	for _, m := range env.Messages {
		if !seen[m.To] {
			seen[m.To], a.places = true, append(a.places, e.arrivals.Take(m.To))
		}
	}
	return a
}

// wait waits a while for the earlier envelopes to leave its lines.
func (a *arrival) wait(ctx context.Context) {
	if len(a.places) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, arrivalPatience)
	defer cancel()
	for _, place := range a.places {
		_ = place.Wait(ctx) // This order is not promised.
	}
}

// leave may be called more than once.
func (a *arrival) leave() {
	for _, place := range a.places {
		place.Done()
	}
	a.places = nil
}

// park stands aside for an earlier envelope of its stream, which may be behind it in the
// line or still in the queue.
func (a *arrival) park() error {
	if a.leave(); a.makeRoom == nil {
		return nil
	}
	return a.makeRoom()
}
