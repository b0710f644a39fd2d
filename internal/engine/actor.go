package engine

import (
	"errors"
	"sync"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/keylock"
	"github.com/leasehub/leasehub/internal/pool"
	"github.com/leasehub/leasehub/internal/store"
)

// input is a reason to look at an instance. With no message, it only wakes it.
type input struct {
	message *history.Message
	mark    *mark           // its place on a stream
	ticket  *pool.Ticket    // room for one of its activities
	order   *keylock.Ticket // its place among the starts with one key
	birth   *birth          // of a start that was handed over
	done    func(committed bool)
}

func (in input) finish(committed bool) {
	if in.ticket != nil {
		in.ticket.Release()
	}
	if in.order != nil {
		in.order.Done()
	}
	if in.done != nil {
		in.done(committed)
	}
}

// actors is the inputs of each instance that has a goroutine.
type actors struct {
	mu      sync.Mutex
	inboxes map[string][]input
	closed  bool
	starts  keylock.Locks
	running sync.WaitGroup
}

// post gives an instance an input. Inputs posted in order are applied in order.
// Once it has reported false, it always does.
func (e *engine) post(id string, in input) bool {
	a := &e.actors
	a.mu.Lock()
	if a.closed {
		a.mu.Unlock()
		in.finish(false)
		return false
	}
	defer a.mu.Unlock()
	if a.inboxes == nil {
		a.inboxes = map[string][]input{}
	}
	if m := in.message; m != nil && m.Kind == history.MsgStart && m.Spec.Key() != "" {
		in.order = a.starts.Take(m.Spec.Key()) // They go to different instances, and must not race.
	}
	inbox, running := a.inboxes[id]
	if a.inboxes[id] = append(inbox, in); !running {
		a.running.Go(func() { e.act(id) })
	}
	return true
}

// finishActors refuses further inputs, and waits for those already posted.
func (e *engine) finishActors() {
	e.actors.mu.Lock()
	e.actors.closed = true
	e.actors.mu.Unlock()
	e.actors.running.Wait()
}

func (e *engine) act(id string) {
	for {
		inputs := e.actors.next(id)
		if len(inputs) == 0 {
			return
		}
		if order := inputs[0].order; order != nil {
			_ = order.Wait(e.ctx) // If that has ended, so does the step.
		}
		var last error
		committed := e.persist(e.ctx, func() error {
			for {
				last = e.step(e.ctx, id, inputs, last)
				if _, stale := errors.AsType[*store.ConflictError](last); !stale && !errors.Is(last, errWithdrawn) {
					return last
				}
			}
		})
		for _, in := range inputs {
			in.finish(committed)
		}
	}
}

// next takes as many inputs as are sure to fit in one transaction: each stream
// and each blob costs a row. One that waits for others goes first or not at all, so
// that waits cannot form a ring.
func (a *actors) next(id string) []input {
	const maxInputs, maxRows = 1024, 32
	a.mu.Lock()
	defer a.mu.Unlock()
	inbox := a.inboxes[id]
	if len(inbox) == 0 {
		delete(a.inboxes, id)
		return nil
	}
	var streams map[string]bool
	n, blobs := 0, 0
	for ; n < min(len(inbox), maxInputs) && len(streams)+blobs < maxRows && (n == 0 || inbox[n].order == nil); n++ {
		if m := inbox[n].mark; m != nil {
			if streams == nil {
				streams = map[string]bool{}
			}
			streams[m.stream] = true
		}
		blobs += len(arrivedBlobs(inbox[n : n+1]))
	}
	a.inboxes[id] = inbox[n:]
	return inbox[:n:n]
}

func arrivedBlobs(inputs []input) []string {
	var blobs []string
	for _, in := range inputs {
		if in.message == nil {
			continue
		}
		for _, p := range in.message.Payloads() {
			if p.Blob != "" {
				blobs = append(blobs, p.Blob)
			}
		}
	}
	return blobs
}
