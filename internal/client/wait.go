package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/store"
)

var errSignalWaits = errors.New("the run that reads the signal has yet to start")

// Wait returns the final state of a run, and its plain output or failure. It
// rides out failures of storage.
func (h *Hub) Wait(ctx context.Context, run Handle) (model.State, model.Payload, error) {
	if err := h.Check(); err != nil {
		return "", model.Payload{}, err
	}
	p := h.PartitionOf(run.ID)
	if run.Run == "" || run.Signal != "" {
		if err := p.awaitStarts(ctx, run.ID); err != nil {
			return "", model.Payload{}, err
		}
	}
	watched := run
	if run.Signal != "" { // Any run of the id may be the one.
		watched.Run = ""
	}
	w, covered := p.watch(watched)
	defer p.unwatch(w)

	// The done rows depend on clocks, so the row is read now and then regardless.
	recheck := time.NewTimer(0)
	defer recheck.Stop()
	if covered {
		recheck.Reset(recheckAfter(0))
	}
	for reads := 1; ; reads++ {
		var end model.Ending
		select {
		case end = <-w.ended:
		case <-recheck.C:
		case <-ctx.Done():
			return "", model.Payload{}, ctx.Err()
		case <-h.ctx.Done():
			return "", model.Payload{}, ErrClosed
		}
		result, err := Reread(func() (model.Ending, error) {
			told := end
			end = model.Ending{} // A second try reads the row.
			return h.outcome(ctx, &run, told)
		})
		switch {
		case ctx.Err() != nil && (err != nil || result.State == ""):
			return "", model.Payload{}, ctx.Err()
		case errors.Is(err, errSignalWaits): // A client may drop it, and clients write no done rows.
			recheck.Reset(azure.Backoff(reads, time.Second, 10*time.Second))
		case azure.Transient(err):
			recheck.Reset(time.Second)
		case err != nil || result.State != "":
			return result.State, result.Outcome, err
		default:
			recheck.Reset(recheckAfter(reads))
		}
	}
}

func recheckAfter(reads int) time.Duration {
	return azure.Backoff(reads, 30*time.Second, 10*time.Minute)
}

// outcome returns an ending with a plain outcome. It trusts end only if that has its outcome,
// which is then final. Otherwise the run may have been retried since.
func (h *Hub) outcome(ctx context.Context, run *Handle, end model.Ending) (_ model.Ending, err error) {
	if end.Outcome.IsZero() || end.Run != run.Run || run.Signal != "" {
		if end, err = h.readEnding(ctx, run); err != nil {
			return model.Ending{}, err
		}
	}
	if run.Name != "" && end.Name != run.Name {
		return model.Ending{}, fmt.Errorf("it is a %q, not a %q", end.Name, run.Name)
	}
	end.Outcome, err = h.store.Open(ctx, end.Outcome)
	return end, err
}

// readEnding reads how a run ended. There is no state if it has not.
func (h *Hub) readEnding(ctx context.Context, run *Handle) (model.Ending, error) {
	in, err := h.Find(ctx, run.ID)
	if errors.Is(err, model.ErrNotFound) && run.Run == "" {
		if err = h.PartitionOf(run.ID).awaitArrivals(ctx); err == nil {
			in, err = h.Find(ctx, run.ID)
		}
	}
	if err != nil {
		return model.Ending{}, err
	}
	if run.Run == "" {
		run.Run, run.Since = in.Run, in.Created
	}
	if in.Run != run.Run && !run.passedTo(in.Inherited) {
		return h.readReplaced(ctx, run)
	}
	if run.Signal != "" && in.Waiting {
		return model.Ending{}, errSignalWaits
	}
	return run.sees(endingOf(in), in.SignalsDropped), nil
}

// sees returns an ending as the handle's holder sees it: a run is no success for a sender whose signal was dropped.
func (h *Handle) sees(end model.Ending, signalsDropped bool) model.Ending {
	if h.Signal != "" && signalsDropped && end.State == model.StateCompleted {
		end.State, end.Outcome = model.StateTerminated, model.Fail(model.ErrTerminated)
	}
	return end
}

func (h *Handle) passedTo(inherited []string) bool {
	return h.Signal != "" && slices.Contains(inherited, h.Signal)
}

func endingOf(in *store.Instance) model.Ending {
	return model.Ending{Name: in.Name, State: in.Final, Outcome: in.Outcome}
}

// readReplaced is readEnding for a run that no longer has its id.
func (h *Hub) readReplaced(ctx context.Context, run *Handle) (model.Ending, error) {
	p := h.PartitionOf(run.ID)
	found := store.Ending{Run: run.Run, Archived: run.Signal == ""} // An archive outlasts its ending.
	for end, err := range p.Endings(ctx, run.ID, run.Since.Add(-2*clockSlack)) {
		if err != nil {
			return model.Ending{}, err
		}
		passed := run.passedTo(end.Inherited)
		if passed || end.Run == run.Run {
			if found = end; passed || run.Signal == "" {
				break
			}
		}
	}
	gone := fmt.Errorf("%w: a later run has taken its id, and its outcome is no longer stored", model.ErrNotFound)
	switch {
	case found.Archived:
		in, err := h.Find(ctx, p.ArchiveID(found.Run))
		if errors.Is(err, model.ErrNotFound) {
			return model.Ending{}, gone
		} else if err != nil {
			return model.Ending{}, err
		}
		return run.sees(endingOf(in), in.SignalsDropped), nil
	case found.State == "":
		return model.Ending{}, gone
	}
	return run.sees(model.Ending{Name: found.Name, State: found.State, Outcome: found.Outcome}, found.SignalsDropped), nil
}
