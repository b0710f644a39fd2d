package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/mailbox"
	"github.com/leasehub/leasehub/internal/store"
)

const (
	maxHeldMessages    = 1024
	maxParkedEnvelopes = 1024

	// dequeueBytes is about how much one dequeue takes, going by the sizes in the last. It
	// is copied several times over, by every partition at once.
	dequeueBytes = 192 << 10
	// settleTimeout bounds how long a drain waits to tidy the queue.
	settleTimeout = 2 * time.Second
)

var errCrowded = errors.New("too many envelopes wait for earlier ones")

// Deliver is [client.Owner].
func (e *engine) Deliver(ctx context.Context, env history.Envelope) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.ctx, cancel)()
	return e.apply(ctx, env, &arrival{})
}

// apply returns nil once the envelope's effects are committed.
func (e *engine) apply(ctx context.Context, env history.Envelope, a *arrival) error {
	if env.Stream != "" {
		return e.deliverInOrder(ctx, env, a)
	}
	results, n := make(chan bool, len(env.Messages)), 0
	for i, m := range env.Messages {
		if m.Kind == history.MsgHint {
			if !e.hint(&env.Messages[i]) {
				return errStopped
			}
			continue
		}
		n++
		e.post(m.To, input{message: &env.Messages[i], done: func(committed bool) { results <- committed }})
	}
	for range n {
		select {
		case committed := <-results:
			if !committed {
				return errStopped
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// listen takes envelopes from the partition's queue until the engine stops taking
// inputs, and then settles those that it holds.
func (e *engine) listen() {
	receiver := e.p.Box.NewReceiver()
	defer receiver.Close()
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	var holders sync.WaitGroup
	held, parked := semaphore.NewWeighted(maxHeldMessages), semaphore.NewWeighted(maxParkedEnvelopes)
	for limit := dequeueBytes / mailbox.MaxBody; ; {
		deliveries, err := receiver.Receive(e.taking, limit)
		if err != nil {
			break
		}
		largest := slices.MaxFunc(deliveries, func(a, b *mailbox.Delivery) int { return len(a.Body) - len(b.Body) })
		limit = dequeueBytes / max(len(largest.Body), 1)
		for _, d := range deliveries {
			env, err := parseEnvelope(d.Body, func(id string) bool { return e.Hub.PartitionOf(id) == e.p })
			weight := min(int64(len(env.Messages)), maxHeldMessages)
			switch {
			case err != nil:
				holders.Go(func() { _ = d.DeadLetter(ctx, err) }) // If that fails, it comes back.
			case held.Acquire(e.taking, weight) != nil:
				holders.Go(func() { _ = d.Release(ctx, 0) })
			default:
				a := e.arrive(env)
				holders.Go(func() { e.hold(ctx, d, env, a, func() { held.Release(weight) }, parked) })
			}
		}
	}
	e.finishActors()
	defer time.AfterFunc(settleTimeout, cancel).Stop()
	holders.Wait()
}

// hold keeps an envelope until it is committed.
func (e *engine) hold(ctx context.Context, d *mailbox.Delivery, env history.Envelope, a *arrival, release func(), parked *semaphore.Weighted) {
	defer func() { release() }()
	a.makeRoom = func() error {
		if !parked.TryAcquire(1) {
			return errCrowded
		}
		release()
		release = func() { parked.Release(1) }
		return nil
	}
	err := e.apply(ctx, env, a)
	// If settling fails, the envelope comes back, and its repeats are dropped.
	switch {
	case err == nil:
		_ = d.Delete(ctx)
	case errors.Is(err, store.ErrDamaged):
		_ = d.DeadLetter(ctx, err)
	case errors.Is(err, errStopped):
		_ = d.Release(ctx, 0)
	default:
		_ = d.Release(ctx, 5*time.Second)
	}
}

func parseEnvelope(body []byte, here func(id string) bool) (history.Envelope, error) {
	var env history.Envelope
	if err := json.Unmarshal(body, &env); err != nil {
		return env, fmt.Errorf("it is not an envelope: %w", err)
	}
	if len(env.Messages) == 0 {
		return env, errors.New("it holds no messages")
	}
	if env.Stream != "" && (env.First <= env.Prev || env.First > 1<<62 || len(env.Stream) > 64) {
		return env, errors.New("its place on its stream is impossible")
	}
	for _, m := range env.Messages {
		switch {
		case !m.Kind.Known():
			return env, fmt.Errorf("a message is of the unknown kind %q", m.Kind)
		case m.Kind == history.MsgReport && !m.Verdict.Known():
			return env, fmt.Errorf("a report has the unknown verdict %q", m.Verdict)
		case history.CheckID("id", m.To) != nil || !here(m.To):
			return env, errors.New("a message is for no instance of this partition")
		case m.Kind == history.MsgHint && m.Hint == nil,
			m.Kind == history.MsgStart && (m.Spec == nil || m.Spec.Run == "" || history.CheckName("name", m.Spec.Name) != nil):
			return env, fmt.Errorf("a %s message is incomplete", m.Kind)
		case m.Kind == history.MsgHint && env.Stream != "": // Its position might never be committed.
			return env, errors.New("a hint is on a stream")
		case m.Kind == history.MsgTerminate && m.State != "" && !slices.Contains(history.FinalStates(), m.State):
			return env, errors.New("a terminate message names no final state")
		}
		if err := checkAddresses(m); err != nil {
			return env, fmt.Errorf("a %s message: %w", m.Kind, err)
		}
	}
	return env, nil
}

// checkAddresses checks where m may lead its instance to send things. A message to nobody
// would have its whole envelope refused, with those of other instances.
func checkAddresses(m history.Message) error {
	var errs []error
	if m.From != nil {
		errs = append(errs, history.CheckID("sender's id", m.From.ID))
	}
	if s := m.Spec; s != nil {
		errs = append(errs, history.CheckPool(s.Policy.Route(s.Name).Pool))
		if s.Parent != nil {
			errs = append(errs, history.CheckID("parent's id", s.Parent.ID))
		}
		if s.After != nil {
			errs = append(errs, history.CheckID("id to follow", s.After.ID))
		}
		for _, l := range s.Policy.Limits {
			errs = append(errs, history.CheckID("limit's id", l.ID()))
		}
	}
	return errors.Join(errs...)
}
