package admit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/storage/mailbox"
	"github.com/leasehub/leasehub/internal/store"
)

const (
	// maxActive is how many messages may be out of the queue and not yet committed. It keeps
	// a flood in the queue, where it costs no memory.
	maxActive = 1024
	// An envelope that is not committed within slowAfter stops counting as active, so that one
	// slow instance or one gap does not stop the rest. Slow envelopes have slowBytes of their own.
	slowAfter       = time.Second
	slowBytes       = 16 << 20
	minEnvelopeSize = 4 << 10 // each also costs requests to keep it hidden
	// dequeueBytes is about how much one dequeue takes, going by the sizes in the last. It
	// is copied several times over, by every partition at once.
	dequeueBytes = 192 << 10
	// settleTimeout bounds how long a drain waits to tidy the queue.
	settleTimeout = 2 * time.Second
)

var errCrowded = errors.New("too many envelopes wait for earlier ones")

// Listen takes envelopes from the queue until the intake's context ends. It then calls drain,
// which must finish the messages that were posted, and deletes or returns what it holds.
func (in *Intake) Listen(ctx context.Context, drain func()) {
	defer in.receiver.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var holders sync.WaitGroup
	active, slow := semaphore.NewWeighted(maxActive), semaphore.NewWeighted(slowBytes)
	for limit := dequeueBytes / mailbox.MaxBody; ; {
		deliveries, err := in.receiver.Receive(in.ctx, limit)
		if err != nil {
			break
		}
		largest := slices.MaxFunc(deliveries, func(a, b *mailbox.Delivery) int { return len(a.Body) - len(b.Body) })
		limit = dequeueBytes / max(len(largest.Body), 1)
		for _, d := range deliveries {
			e, err := parseEnvelope(d.Body, in.cfg.Owns)
			if err != nil {
				holders.Go(func() { _ = d.DeadLetter(ctx, err) }) // If that fails, it comes back.
				continue
			}
			held := share{active, min(int64(len(e.Messages)), maxActive)}
			if held.of.Acquire(in.ctx, held.n) != nil {
				holders.Go(func() { _ = d.Release(ctx, 0) })
				continue
			}
			a := in.arrive(e, model.At(d.Enqueued), true)
			ifSlow := share{slow, int64(max(len(d.Body), minEnvelopeSize))}
			d.Body = nil // It has been parsed, and d may be held for long.
			holders.Go(func() { in.hold(ctx, d, a, held, ifSlow) })
		}
	}
	drain()
	defer time.AfterFunc(settleTimeout, cancel).Stop()
	holders.Wait()
}

func parseEnvelope(body []byte, here func(id string) bool) (e model.Envelope, _ error) {
	if err := json.Unmarshal(body, &e); err != nil {
		return e, fmt.Errorf("it is not an envelope: %w", err)
	}
	return e, e.Check(here)
}

// share is a part of a semaphore.
type share struct {
	of *semaphore.Weighted
	n  int64
}

// hold keeps an envelope out of the queue until it is committed, or cannot be.
func (in *Intake) hold(ctx context.Context, d *mailbox.Delivery, a *arrival, held, ifSlow share) {
	defer func() { held.of.Release(held.n) }()
	defer in.leave(a)
	if azure.Sleep(a.settled, slowAfter) == nil {
		if ifSlow.of.TryAcquire(ifSlow.n) {
			held.of.Release(held.n)
			held = ifSlow
		} else {
			in.failIfPending(a, errCrowded) // The one that it waits for may be behind it in the queue.
		}
	}

	// If a request here fails, the envelope comes back, and its repeats are dropped.
	switch err := a.outcome(ctx); {
	case err == nil:
		in.forget(a)
		_ = d.Consume(ctx)
	case errors.Is(err, store.ErrDamaged):
		_ = d.DeadLetter(ctx, err)
	case errors.Is(err, errStopped):
		_ = d.Release(ctx, 0)
		in.setBack()
	default:
		_ = d.Release(ctx, 5*time.Second)
		in.setBack()
	}
}

// forget frees a committed envelope's messages, since in a flood hundreds wait to be deleted.
func (in *Intake) forget(a *arrival) {
	in.mu.Lock()
	defer in.mu.Unlock()
	a.Messages = nil
}

func (in *Intake) failIfPending(a *arrival, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if slices.Contains(in.pending, a) {
		a.settle(err)
	}
}
