package engine

import (
	"context"
	"errors"

	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/wait"
)

// A deadline passes only after its instance has got every message that was acknowledged
// before it. Such a message may be in the partition's queue, between there and the
// instance's inbox, or, if it is a child's result, in the outbox of the child's partition.

// heardUntil returns the time before which the instance has accepted every message. If its
// timer has woken it for a deadline that this does not reach, it has the instance woken again.
func (u *update) heardUntil() (heard model.Time) {
	e, id, woken := u.e, u.ID, false
	for _, in := range u.inputs {
		heard, woken = max(heard, in.heard), woken || in.timer
	}
	due := u.NextDeadline()
	if due <= heard || due > e.p.Now() {
		return heard
	}
	children := map[*client.Partition]bool{}
	for _, child := range u.OpenChildren() {
		children[e.Hub.PartitionOf(child)] = true
	}
	// A message moves from the queue to the inbox, so the checks go in that order.
	if horizon := e.intake.Horizon(id); due <= horizon && len(children) == 0 && len(e.inboxes.waiting(id)) == 0 {
		return horizon
	}
	if woken {
		u.snoozed = true
		e.running.Go(func() {
			if now := e.p.Now(); e.awaitOutboxes(e.serving, children) && e.intake.AwaitPosted(e.serving, id, now) {
				e.inboxes.post(id, input{heard: now})
			}
		})
	}
	return heard
}

// awaitOutboxes waits until all that some partitions have committed for this one is posted.
func (e *engine) awaitOutboxes(ctx context.Context, senders map[*client.Partition]bool) bool {
	for from := range senders {
		wait.Retry(ctx, e.outage, func() error {
			if err := e.reads.Acquire(ctx, 1); err != nil {
				return err
			}
			head, err := from.Head(ctx)
			e.reads.Release(1)
			if err != nil {
				return err
			}
			err = e.intake.AwaitStream(ctx, store.PartitionStream(from.N), head.Sent[e.p.N])
			if errors.Is(err, store.ErrDamaged) { // Its envelopes become dead letters.
				return nil
			}
			return err
		})
	}
	return ctx.Err() == nil
}
