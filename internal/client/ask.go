package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/leasehub/leasehub/internal/instance"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/telemetry"
	"github.com/leasehub/leasehub/internal/wait"
)

var errMissed = errors.New("this process was out of touch with storage for two minutes, and may have missed the answer: pass a RequestID, so that it can ask again")

// Post sends an entity an operation, with a plain input, and returns once that is stored.
func (h *Hub) Post(ctx context.Context, m model.Message) error {
	_, err := h.traceCall(ctx, "send", &m, func(ctx context.Context) (model.Answer, error) { return model.Answer{}, h.packAndSend(ctx, m) })
	return err
}

// Ask sends a request or an operation with plain payloads, and returns its plain result. If it was
// answered with a failure, the error is a [*model.Failure].
func (h *Hub) Ask(ctx context.Context, m model.Message) (model.Payload, error) {
	m.Call = model.RandomID()
	a, err := h.traceCall(ctx, "call", &m, func(ctx context.Context) (model.Answer, error) {
		a, err := h.PartitionOf(m.To).ask(ctx, m)
		if err == nil {
			a.Value, err = h.store.Open(ctx, a.Value)
		}
		if err == nil && a.State != model.StateCompleted {
			err = model.FailureOf(a.Value)
		}
		return a, err
	})
	return a.Value, err
}

// traceCall prepares m, and has a span around what sends it.
func (h *Hub) traceCall(ctx context.Context, verb string, m *model.Message, send func(context.Context) (model.Answer, error)) (model.Answer, error) {
	if err := cmp.Or(h.Check(), model.CheckID("id", m.To)); err != nil {
		return model.Answer{}, err
	}
	if h.ctx.Err() != nil {
		return model.Answer{}, ErrClosed
	}
	if err := h.RaiseFormat(ctx); err != nil {
		return model.Answer{}, err
	}
	name := m.Name
	if entity, _, ok := model.ParseEntityID(m.To); ok {
		name = model.OperationName(entity, m.Name)
	}
	ctx, span := h.tracer.Start(ctx, verb, name, m.To, trace.WithSpanKind(trace.SpanKindProducer))
	defer span.End()
	var a model.Answer
	var err error
	if m.Trace = telemetry.Parent(ctx); m.Spec != nil {
		m.Spec.Run, m.Spec.Trace = model.RandomID(), m.Trace
		m.Spec.Baggage, err = h.store.SealBaggage(h.store.About(ctx, m.To, m.Spec.Tags), telemetry.Baggage(ctx))
	}
	if err == nil {
		a, err = send(ctx)
	}
	if err != nil {
		telemetry.Fail(span, model.Capture(err).Kind)
	}
	return a, err
}

func (p *Partition) ask(ctx context.Context, m model.Message) (model.Answer, error) {
	if a, err := p.precheck(ctx, m); err != nil || a.State != "" {
		return a, err
	}
	c := p.addCaller(m)
	defer p.removeCaller(c)
	for send := true; ; {
		if send {
			if err := p.hub.packAndSend(ctx, m); err != nil {
				return model.Answer{}, err
			}
		}
		var told model.Answer
		select {
		case told = <-c.own:
		case <-c.look:
		case <-ctx.Done():
			return model.Answer{}, ctx.Err()
		case <-p.hub.ctx.Done():
			return model.Answer{}, ErrClosed
		}
		if told.State != "" {
			return told, nil
		}
		a, known, err := p.readAnswer(ctx, m)
		if err != nil || a.State != "" {
			return a, err
		}
		if send = !known; send && m.Key == "" {
			return model.Answer{}, errMissed
		}
	}
}

// precheck answers a request that no workflow can take, which would otherwise wait for an owner
// to say so. An owner that can be called says it sooner.
func (p *Partition) precheck(ctx context.Context, m model.Message) (model.Answer, error) {
	if m.Spec != nil || model.IsEntityID(m.To) || p.Route.Direct() != nil {
		return model.Answer{}, nil
	}
	if starting, err := p.onItsWay(ctx, m.To, lastStart); starting != 0 || err != nil {
		return model.Answer{}, err
	}
	in, err := p.Read(ctx, m.To)
	if err != nil {
		return model.Answer{}, err
	}
	refusal := instance.CheckRequest(&in.Record)
	if refusal == nil {
		return model.Answer{}, nil
	}
	if m.Key != "" && in.Extras {
		if a, known, err := p.Answer(ctx, m.To, m.Key); known || err != nil {
			return a, err
		}
	}
	return model.Answer{State: model.StateSkipped, Value: model.Fail(fmt.Errorf("instance %q: %w", m.To, refusal))}, nil
}

// readAnswer rides out failures of storage.
func (p *Partition) readAnswer(ctx context.Context, m model.Message) (a model.Answer, known bool, err error) {
	err = p.hub.Persist(ctx, func() error {
		a, known, err = p.Answer(ctx, m.To, cmp.Or(m.Key, m.Call))
		return err
	})
	return a, known, err
}

// Persist repeats a read for as long as its failure may pass, and the hub is open.
func (h *Hub) Persist(ctx context.Context, read func() error) error {
	for {
		if err := read(); !azure.Transient(err) {
			return err
		}
		if h.ctx.Err() != nil {
			return ErrClosed
		}
		if err := azure.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// caller is a call that waits for its answer.
type caller struct {
	names []string // in [doneReader.callers]
	since model.Time
	own   chan model.Answer
	look  chan struct{} // the answer may be in its row
}

func (c *caller) wake() { wait.Poke(c.look) }

func (p *Partition) addCaller(m model.Message) *caller {
	c := &caller{names: []string{m.Call}, since: p.Now(), own: make(chan model.Answer, 1), look: make(chan struct{}, 1)}
	if m.Key != "" {
		c.names = append(c.names, m.Key)
	}
	f := &p.done
	f.mu.Lock()
	defer f.mu.Unlock()
	p.beginReading(0)
	for _, name := range c.names {
		f.callers[name] = append(f.callers[name], c)
	}
	f.hurry()
	return c
}

func (p *Partition) removeCaller(c *caller) {
	f := &p.done
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range c.names {
		if f.callers[name] = slices.DeleteFunc(f.callers[name], func(d *caller) bool { return d == c }); len(f.callers[name]) == 0 {
			delete(f.callers, name)
		}
	}
}

// tellCallers gives each answer to its own call. Other calls with its key are only woken, since it
// may be an old one, of an instance that has been purged. The lock is held.
func (f *doneReader) tellCallers(answers []model.Answer) {
	for _, a := range answers {
		for _, c := range f.callers[a.Call] {
			select {
			case c.own <- a:
			default:
			}
		}
		for _, c := range f.callers[a.Key] {
			if c.names[0] != a.Call {
				c.wake()
			}
		}
	}
}
