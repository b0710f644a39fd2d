package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"github.com/leasehub/leasehub/internal/azure"
	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/telemetry"
)

// Start is a request for a new instance. Its payloads are plain.
type Start struct {
	Definition history.Definition
	ID         string // made up if empty
	Spec       history.Spec
	Input      history.Payload

	// With a signal, a live instance gets that instead of the start being refused.
	Signal string
	Value  history.Payload
}

// Handle is what is known of a run.
type Handle struct {
	ID   string
	Name string       // what the caller takes it for; any, if empty
	Run  string       // whichever has the id, if empty
	Live history.Time // a time at which it had not finished, if known

	Signaled bool // it is of whichever run gets the signal that came with its start
}

// Start creates an instance. With [history.ErrExists] it returns the one that has
// the id.
func (h *Hub) Start(ctx context.Context, s Start) (Handle, error) {
	if s.Spec.Run = history.NewToken(); s.ID == "" {
		s.ID = s.Spec.Place(s.Spec.Run)
	}
	if err := errors.Join(history.CheckID("id", s.ID), history.CheckTags(s.Spec.Tags)); err != nil {
		return Handle{}, err
	}
	if s.Spec.Kind.IsFixture() { // What it starts, for years, is no part of this trace.
		return h.start(ctx, s)
	}
	ctx, span := h.tracer.Start(ctx, "start", s.Spec.Name, s.ID, trace.WithSpanKind(trace.SpanKindProducer))
	defer span.End()
	s.Spec.Trace = telemetry.Parent(ctx)
	handle, err := h.start(ctx, s)
	if err != nil && !errors.Is(err, history.ErrExists) {
		telemetry.Fail(span, history.Capture(err).Kind)
	}
	return handle, err
}

func (h *Hub) start(ctx context.Context, s Start) (Handle, error) {
	if !s.Spec.Kind.IsMachine() {
		if err := h.introduce(ctx, s.Definition); err != nil {
			return Handle{}, err
		}
	}
	if c := s.Spec.After; c != nil {
		parent, err := h.Find(ctx, c.ID)
		if err != nil {
			return Handle{}, fmt.Errorf("the instance to follow, %q: %w", c.ID, err)
		}
		s.Spec.After = &history.Condition{ID: c.ID, Run: parent.Run, When: c.When, Ended: parent.Final}
	}
	p := h.PartitionOf(s.ID)
	if s.Signal != "" {
		if behind, err := p.startInFlight(ctx, s.ID); err != nil {
			return Handle{}, err
		} else if behind {
			return p.signalOrStart(ctx, s)
		}
	}
	old := &store.Instance{}
	for {
		switch {
		case old.Run == s.Spec.Run: // A try was applied, so long ago that its token has gone.
			return Handle{ID: s.ID, Name: s.Spec.Name, Run: old.Run}, nil
		case old.Live() && s.Signal != "" && old.Name == s.Spec.Name:
			return p.signalOrStart(ctx, s)
		case old.Live() || old.Run != "" && !s.Spec.Reuse:
			return Handle{ID: s.ID, Name: s.Spec.Name, Run: old.Run}, fmt.Errorf("instance %q %w, as a %s %q", s.ID, history.ErrExists, old.State(), old.Name)
		}
		now := h.store.Now()
		err := p.insert(ctx, s, old.Stored, now)
		if held, ok := errors.AsType[*heldError](err); ok {
			return Handle{ID: held.ID, Name: s.Spec.Name, Run: held.Run}, err
		}
		if !conflicted(err) {
			return Handle{ID: s.ID, Name: s.Spec.Name, Run: s.Spec.Run, Live: now}, err
		}
		if old, err = p.Read(ctx, s.ID); err != nil {
			return Handle{}, err
		}
	}
}

func (p *Partition) insert(ctx context.Context, s Start, old store.Stored, now history.Time) error {
	u := p.Uploads()
	input, err := u.Pack(ctx, s.Input)
	if err != nil {
		return err
	}
	if done, err := p.handStart(ctx, s, input); done || err != nil {
		return err
	}
	r := history.NewRecord(s.ID, s.Spec, input, now)
	var log []history.Event
	if s.Signal != "" {
		value, err := u.Pack(ctx, s.Value)
		switch {
		case err != nil:
			return err
		case r.Kind.IsMachine():
			r.Stash = []history.Message{{Kind: history.MsgSignal, To: r.ID, Name: s.Signal, Value: value}}
		default:
			log = []history.Event{{Kind: history.Signaled, At: now, Name: s.Signal, Value: value}}
		}
	}
	return p.enliven(ctx, u, old, &r, log)
}

// handStart offers a start to an owner in this process, unless its id or its key may
// be taken, or it has a blob whose intent the owner might not take over.
func (p *Partition) handStart(ctx context.Context, s Start, input history.Payload) (done bool, err error) {
	owner := p.owner.Load()
	if owner == nil || s.ID != s.Spec.Run || input.Blob != "" {
		return false, nil
	}
	if err := cmp.Or(ctx.Err(), context.Cause(p.hub.ctx)); err != nil {
		return false, err
	}
	birth, err := (*owner).Start(ctx, history.Message{Kind: history.MsgStart, To: s.ID, Spec: &s.Spec, Input: input})
	for _, token := range birth.Doubts {
		if !birth.Done && err == nil {
			birth.Done, err = p.Void(ctx, token)
		}
	}
	return birth.Done, err
}

// heldError means that another run has a unique key.
type heldError struct{ history.Ref }

func (e *heldError) Error() string { return fmt.Sprintf("its unique key is held by %q", e.ID) }
func (e *heldError) Unwrap() error { return history.ErrExists }

// enliven writes an instance that is new or revived, with its unique key or its
// place in its lane. A conflict is on its own row.
func (p *Partition) enliven(ctx context.Context, u *store.Uploads, old store.Stored, r *history.Record, log []history.Event) error {
	if r.Lane != "" {
		turn := p.lanes.Take(r.Lane)
		defer turn.Done()
		if err := turn.Wait(ctx); err != nil {
			return err
		}
	}
	for {
		var join []azure.Write
		if r.Lane != "" {
			w, err := p.Join(ctx, r)
			if join = append(join, w); err != nil {
				return err
			}
		}
		change, err := u.Save(ctx, old, r, log, nil)
		if err != nil {
			return err
		}
		change.Writes = append(change.Writes, join...)
		err = p.write(ctx, change, r)
		conflict, ok := errors.AsType[*store.ConflictError](err)
		if !ok || conflict.Key == store.InstanceKey(r.ID) {
			return err
		}
		if store.IsUniqueKey(conflict.Key) {
			if holder, err := p.Holder(ctx, r); err != nil {
				return err
			} else if holder.ID != "" {
				return &heldError{holder}
			}
		}
	}
}

// signalOrStart leaves the choice to the owner, since the live instance may finish
// before the signal arrives.
func (p *Partition) signalOrStart(ctx context.Context, s Start) (Handle, error) {
	m := history.Message{Kind: history.MsgStart, To: s.ID, Spec: &s.Spec, Input: s.Input, Name: s.Signal, Value: s.Value}
	return Handle{ID: s.ID, Name: s.Spec.Name, Signaled: true}, p.hub.packAndSend(ctx, m)
}

// PackMessage packs the payloads of a message for p. Each has an intent of its
// own, since the instance may take one and not another.
func (p *Partition) PackMessage(ctx context.Context, m *history.Message) (err error) {
	for _, payload := range m.Payloads() {
		if *payload, err = p.Uploads().Pack(ctx, *payload); err != nil {
			return err
		}
	}
	return nil
}

// introduce makes sure that the hub has heard of a name before it has work of it.
func (h *Hub) introduce(ctx context.Context, d history.Definition) error {
	for key := [2]string{string(d.Kind), d.Name}; ; {
		done := make(chan struct{})
		other, raced := h.introduced.LoadOrStore(key, done)
		if !raced {
			defer close(done)
			err := h.store.Introduce(ctx, d)
			if err != nil {
				h.introduced.Delete(key)
			}
			return err
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return ctx.Err()
		}
		if now, _ := h.introduced.Load(key); now == other {
			return nil
		}
	}
}
