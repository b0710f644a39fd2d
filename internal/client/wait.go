package client

import (
	"context"
	"fmt"
	"time"

	"github.com/leasehub/leasehub/internal/azure"
	"github.com/leasehub/leasehub/internal/history"
)

// Wait returns the final state of a run, and its plain output or failure. It
// rides out failures of storage.
func (h *Hub) Wait(ctx context.Context, run Handle) (history.State, history.Payload, error) {
	p := h.PartitionOf(run.ID)
	if run.Run == "" {
		if err := p.awaitStarts(ctx, run.ID); err != nil {
			return "", history.Payload{}, err
		}
	}
	w, covered := p.watch(run)
	defer p.unwatch(w)

	// The feed depends on clocks, so the row is read now and then regardless.
	recheck := time.NewTimer(0)
	defer recheck.Stop()
	if covered {
		recheck.Reset(recheckAfter(0))
	}
	for reads := 1; ; reads++ {
		var end history.Ending
		select {
		case end = <-w.ended:
		case <-recheck.C:
		case <-ctx.Done():
			return "", history.Payload{}, ctx.Err()
		case <-h.ctx.Done():
			return "", history.Payload{}, ErrClosed
		}
		state, outcome, err := h.outcome(ctx, &run, end)
		switch {
		case ctx.Err() != nil && (err != nil || state == ""):
			return "", history.Payload{}, ctx.Err()
		case azure.Transient(err):
			recheck.Reset(time.Second)
		case err != nil || state != "":
			return state, outcome, err
		default:
			recheck.Reset(recheckAfter(reads))
		}
	}
}

func recheckAfter(reads int) time.Duration {
	return azure.Backoff(reads, 30*time.Second, 10*time.Minute)
}

// outcome trusts an ending only if it has its outcome, which is then final. Otherwise the
// run may have been retried since.
func (h *Hub) outcome(ctx context.Context, run *Handle, end history.Ending) (history.State, history.Payload, error) {
	if end.Outcome.IsZero() || end.Run != run.Run {
		in, err := h.Find(ctx, run.ID)
		switch {
		case err != nil:
			return "", history.Payload{}, err
		case run.Run != "" && in.Run != run.Run:
			return "", history.Payload{}, fmt.Errorf("%w: the id now belongs to a later run", history.ErrNotFound)
		}
		if !run.Signaled || len(in.Restarts) == 0 { // Otherwise its signal may be for the next run.
			run.Run = in.Run
		}
		end = history.Ending{Name: in.Name, State: in.Final, Outcome: in.Outcome}
	}
	if run.Name != "" && end.Name != run.Name {
		return "", history.Payload{}, fmt.Errorf("it is a %q, not a %q", end.Name, run.Name)
	}
	outcome, err := h.store.Open(ctx, end.Outcome)
	return end.State, outcome, err
}
