package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/leasehub/leasehub/internal/history"
)

// Tell sends a message with plain payloads to the run that now has its id, which
// must be live.
func (h *Hub) Tell(ctx context.Context, m history.Message) error {
	if starting, err := h.PartitionOf(m.To).startInFlight(ctx, m.To); err != nil {
		return err
	} else if starting { // It is for whichever run that start leads to.
		return h.packAndSend(ctx, m)
	}
	in, err := h.Find(ctx, m.To)
	if err != nil {
		return err
	}
	if !in.Live() {
		return fmt.Errorf("%w as %s", history.ErrFinished, in.Final)
	}
	// A fixture may be declared anew before this arrives, and a start that waits may begin its run.
	if !in.Kind.IsFixture() && len(in.Restarts) == 0 {
		m.Run = in.Run
	}
	return h.packAndSend(ctx, m)
}

// Settle sends a report from outside, if its activity has not ended.
func (h *Hub) Settle(ctx context.Context, report history.Message) error {
	in, err := h.Find(ctx, report.To)
	if err != nil {
		return err
	}
	if !in.Heeds(report) {
		return history.ErrFinished
	}
	return h.packAndSend(ctx, report) // On the stream, so that the first to be sent wins.
}

func (h *Hub) packAndSend(ctx context.Context, m history.Message) error {
	if err := h.PartitionOf(m.To).PackMessage(ctx, &m); err != nil {
		return err
	}
	return h.Send(ctx, m)
}

// Retry revives a failed instance at its failed step, or has a blocked one tried
// again.
func (h *Hub) Retry(ctx context.Context, id string, despiteCleanup bool) error {
	p := h.PartitionOf(id)
	for {
		old, err := h.Find(ctx, id)
		switch {
		case err != nil:
			return err
		case old.Blocked != "":
			return h.Send(ctx, history.Message{Kind: history.MsgUnblock, To: id, Run: old.Run})
		case old.Suspended:
			return h.Send(ctx, history.Message{Kind: history.MsgResume, To: id, Run: old.Run})
		case old.Final != history.StateFailed:
			return fmt.Errorf("it is %s, and only a failed, blocked or suspended instance can be retried", old.State())
		case old.CleanedUp && !despiteCleanup:
			return errors.New("its clean-up has run, and may have undone the steps that a retry would keep: start it anew, or pass DespiteCleanup")
		}
		old.Revive()
		if err := p.enliven(ctx, p.Uploads(), old.Stored, &old.Record, old.Tail); !conflicted(err) {
			return err
		}
	}
}

// Configure sends a signal to a limit or a schedule, which is created if need be.
func (h *Hub) Configure(ctx context.Context, kind history.Kind, id, signal string, value history.Payload) error {
	_, err := h.Start(ctx, Start{ID: id, Spec: history.Spec{Kind: kind, Name: history.SystemName(kind), Reuse: true}, Signal: signal, Value: value})
	return err
}
