package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/logging"
)

// step applies inputs to an instance, commits the outcome and releases its
// effects. After an error nothing is kept, and the step can be repeated with that
// error as last.
func (e *engine) step(ctx context.Context, id string, inputs []input, last error) error {
	l, err := e.load(ctx, id, inputs, last)
	if errors.Is(err, store.ErrDamaged) {
		return e.reject(ctx, id, inputs, err)
	}
	if err != nil {
		return err
	}
	keep := false
	defer func() { e.Cache.put(e, id, l, keep) }()

	was, wasBlocked := store.StandingOf(&l.Record), l.Blocked
	l.Begin(e.p.Now(), e.epoch)
	key := keyChange{held: l.Key()}
	defer key.release()
	born := l.accept(inputs)
	if l.presumed && born != inputs[0].birth { // Nothing would test the presumption.
		return errWithdrawn
	}
	l.presumed = false
	if err := key.take(ctx, e, l); err != nil {
		return err
	}
	var span trace.Span
	waited := l.Started == 0
	if l.Tick(); waited && l.Started != 0 && traced(l.Kind) {
		span = e.beginSpan(ctx, l)
	}
	uploads := e.p.Uploads()
	postponed, err := e.turn(ctx, l, uploads)
	if err != nil {
		return err
	}
	d := e.dispatch(l, inputs)
	defer d.discard(e)
	effects := l.End()

	c := &change{tasks: d.queued, endings: store.Brief(effects.Endings, l.Run), revoked: !e.locals.has(effects.Revoked), birth: born}
	c.counts = was.To(store.StandingOf(&l.Record))
	laneWrites, laneMessages, err := key.settle(ctx, e, l)
	if err != nil {
		return err
	}
	if c.messages, err = e.address(ctx, l, append(laneMessages, effects.Messages...)); err != nil {
		return err
	}
	saved := store.Change{Stored: l.stored}
	if effects.Changed {
		defer e.roster(l)()
		c.posting = store.PostingOf(l.stored, &l.Record)
		if saved, err = uploads.Save(ctx, l.stored, &l.Record, l.Log, arrivedBlobs(inputs)); err != nil {
			return err
		}
		c.writes = slices.Concat(saved.Writes, laneWrites)
	}
	// Even a message that changes nothing is acknowledged only under the fence: a
	// deposed engine may have judged it by an old state.
	if c.marks = marksOf(inputs); effects.Changed || slices.ContainsFunc(inputs, needsFence) {
		if err := e.commit(ctx, c); err != nil {
			return err
		}
	}
	if effects.Changed {
		saved.Stored.ETag = c.etag
	}

	e.reindex(l.stored.Keys, saved.Stored.Keys)
	e.locals.settle(&l.Record, effects.Revoked)
	if span != nil {
		span.End()
	}
	for i := range effects.Finished {
		e.endSpan(ctx, &effects.Finished[i])
	}
	d.start(e)
	e.collect(saved.Garbage)
	if l.Blocked != "" && l.Blocked != wasBlocked {
		e.logger(ctx, l).WarnContext(ctx, logging.InstanceBlocked, logging.Error, l.Blocked)
	}
	if l.NeedsTurn() && !postponed {
		e.post(id, input{})
	}
	// A client may purge or replace a finished instance at any time.
	l.stored, keep = saved.Stored, l.Live() && l.Sound() && saved.Stored.ETag != ""
	return nil
}

// accept gives the instance its messages, and returns the birth that created it, if any.
func (l *loaded) accept(inputs []input) (born *birth) {
	for _, in := range inputs {
		if in.message == nil || in.birth != nil && !in.birth.offer(l.Run != "") {
			continue
		}
		l.Accept(*in.message)
		born = cmp.Or(in.birth, born)
	}
	return born
}

// roster decides whether the instance is in the roster. A new one holds a place there
// until leave is called, by when the head counts it or never will.
func (e *engine) roster(l *loaded) (leave func()) {
	fits := store.FitsRoster(&l.Record)
	if l.Rostered = fits && l.stored.Rostered; !fits || l.stored.ETag != "" {
		return func() {}
	}
	l.Rostered = int(e.joining.Add(1))+len(e.head.Load().Roster) <= store.MaxRoster
	return func() { e.joining.Add(-1) }
}

func needsFence(in input) bool {
	return in.message != nil && in.message.Kind != history.MsgHint && in.birth == nil
}

func marksOf(inputs []input) []mark {
	var marks []mark
	for _, in := range inputs {
		if in.mark != nil {
			marks = append(marks, *in.mark)
		}
	}
	return marks
}

// reject dead-letters the messages of an instance whose own row cannot be read.
func (e *engine) reject(ctx context.Context, id string, inputs []input, cause error) error {
	e.log.WarnContext(ctx, logging.InstanceBlocked, logging.Instance, id, logging.Error, cause)
	for _, in := range inputs {
		if in.birth != nil {
			in.birth.offer(true)
		}
		if needsFence(in) {
			if err := e.p.DeadLetter(ctx, history.Envelope{Messages: []history.Message{*in.message}}, cause); err != nil {
				return err
			}
		}
	}
	return e.commit(ctx, &change{marks: marksOf(inputs)})
}

// address finds each message's partition, and gives it blobs of its own there.
func (e *engine) address(ctx context.Context, from *loaded, messages []history.Message) ([]store.Letter, error) {
	letters := make([]store.Letter, len(messages))
	for i, m := range messages {
		if m.Spec != nil && !m.Spec.Kind.IsFixture() {
			m.Spec.Trace = from.Trace
		}
		to := e.Hub.PartitionOf(m.To)
		for _, p := range m.Payloads() {
			// If the blob is missing, the receiver is blocked by that, with the cause.
			if copied, err := to.Uploads().Copy(ctx, *p); err == nil {
				*p = copied
			} else if !errors.Is(err, store.ErrDamaged) {
				return nil, err
			}
		}
		var err error
		if m.Input, err = to.Uploads().Pack(ctx, m.Input); err != nil { // A machine's are plain.
			return nil, err
		}
		letters[i] = store.Letter{Partition: to.N, Message: m}
	}
	return letters, nil
}
