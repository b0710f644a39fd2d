package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/leasehub/leasehub/internal/instance"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/telemetry"
)

// Rerun starts a new instance that has a finished workflow's history up to a step, and returns its
// id. It makes one up if newID is empty.
func (h *Hub) Rerun(ctx context.Context, id string, step uint64, newID string) (string, error) {
	run := model.RandomID() // The same for each try, so that they start one instance.
	return Reread(func() (string, error) { return h.rerun(ctx, id, step, newID, run) })
}

func (h *Hub) rerun(ctx context.Context, id string, step uint64, newID, run string) (string, error) {
	old, err := h.Inspect(ctx, id)
	if err != nil {
		return "", err
	}
	r, log, err := instance.Rerun(&old.Record, old.Log, step, run, h.store.Now())
	if err != nil {
		return "", err
	}
	if r.ID = newID; newID == "" {
		r.ID = r.MakeID(r.Run)
	} else if r.Key() != "" {
		return "", errors.New("it has a lane or a unique key, which chooses the new id: give none")
	}
	if err := h.checkVersion(ctx, &r); err != nil {
		return "", err
	}
	if err := h.RaiseFormat(ctx); err != nil { // The first release would replay it with other random numbers.
		return "", err
	}
	ctx, span := h.tracer.Start(h.store.About(ctx, r.ID, r.Tags), "start", r.Name, r.ID, trace.WithSpanKind(trace.SpanKindProducer))
	defer span.End()
	r.Trace = telemetry.Parent(ctx)
	return r.ID, h.PartitionOf(r.ID).insertCopy(ctx, &r, log)
}

// checkVersion refuses a run that would only be blocked. With no worker up, nothing can be told.
func (h *Hub) checkVersion(ctx context.Context, r *model.Record) error {
	fleet, err := h.Fleet(ctx, 0)
	versions := fleet.VersionsOf(r.Workflow())
	if err == nil && len(versions) > 0 && !slices.Contains(versions, r.Version) {
		err = fmt.Errorf("its history is of version %d of %q, which no running worker has: deploy that, or start it anew", r.Version, r.Name)
	}
	return err
}

// insertCopy stores the baggage and each value of the log anew. So the instance has its own blobs,
// and a codec with a key for each instance uses the right one.
func (p *Partition) insertCopy(ctx context.Context, r *model.Record, log []model.Event) error {
	taken := func() error {
		in, err := p.Read(ctx, r.ID)
		if err == nil && in.Run != "" && in.Run != r.Run {
			err = fmt.Errorf("instance %q %w, as a %s %q", r.ID, model.ErrExists, in.State(), in.Name)
		}
		return err
	}
	if err := taken(); err != nil {
		return err
	}
	header, err := p.OpenBaggage(ctx, r.Baggage)
	if err != nil {
		return err
	}
	if r.Baggage, err = p.SealBaggage(ctx, header); err != nil {
		return err
	}
	u := p.Uploads()
	for i := range log {
		for value := range log[i].Payloads {
			plain, err := p.Open(ctx, *value)
			if err == nil {
				*value, err = u.Pack(ctx, plain)
			}
			if err != nil {
				return err
			}
		}
	}
	err = p.writeLive(ctx, u, store.Stored{}, r, log, nil)
	if conflicted(err) { // It may be with an earlier try of this very write.
		if in, readErr := p.Read(ctx, r.ID); readErr != nil || in.Run == r.Run {
			return readErr
		}
		return fmt.Errorf("instance %q %w", r.ID, model.ErrExists)
	}
	return err
}
