// Package admit takes in a partition's envelopes, from its queue or from direct calls. It
// posts each message of a stream to its instance once and in order, and acknowledges an
// envelope only when all of its messages are committed.
package admit

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/mailbox"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/telemetry"
)

var errStopped = errors.New("the partition is no longer served here")

// Config is what an [Intake] needs.
type Config struct {
	Partition *store.Partition
	Log       *slog.Logger
	Outage    *telemetry.Outage
	// Owns reports whether an id belongs to the partition.
	Owns func(id string) bool
	// Post gives a message to its instance without waiting, and reports whether it was taken.
	// Once it has reported false, it always does. It calls done when the message is
	// committed or given up on. The mark is nil for a message that is on no stream.
	Post       func(m *model.Message, mark *store.Mark, done func(committed bool)) bool
	DeadLetter func(context.Context, model.Envelope, error) error
}

// Intake admits one partition's messages.
type Intake struct {
	cfg      Config
	ctx      context.Context
	receiver *mailbox.Receiver
	looking  *semaphore.Weighted // one look at the queue serves all who wait to catch up
	running  sync.WaitGroup

	mu       sync.Mutex // guards the rest, and the streams
	streams  map[string]*stream
	pending  []*arrival // not yet posted, in the order in which they came
	horizon  model.Time // every message that was in the queue before this has been taken from it
	setbacks int        // how often an envelope has gone back to the queue
}

// arrival is an envelope on its way in.
type arrival struct {
	model.Envelope
	inLine  bool          // it keeps the queue's order with others for the same instance
	needs   []need        // its own stream comes first
	left    chan struct{} // closed when it is no longer pending
	settled context.Context
	settle  context.CancelCauseFunc // with errCommitted, or a failure
}

var errCommitted = errors.New("committed")

// need is a position up to which a stream's messages must be posted first.
type need struct {
	*stream
	position uint64
}

// New returns an intake that admits messages until ctx ends.
func New(ctx context.Context, cfg Config, receiver *mailbox.Receiver) *Intake {
	in := &Intake{cfg: cfg, ctx: ctx, receiver: receiver, looking: semaphore.NewWeighted(1), streams: map[string]*stream{}}
	in.running.Go(func() {
		<-ctx.Done()
		in.mu.Lock()
		defer in.mu.Unlock()
		for _, a := range in.pending {
			a.settle(errStopped)
		}
	})
	return in
}

// Wait waits for the intake's goroutines, once its context has ended.
func (in *Intake) Wait() { in.running.Wait() }

// Deliver admits an envelope that did not come through the queue. It returns nil once the
// envelope's effects are committed.
func (in *Intake) Deliver(ctx context.Context, e model.Envelope) error {
	a := in.arrive(e, in.cfg.Partition.Now(), false)
	defer in.leave(a)
	return a.outcome(ctx)
}

// AwaitStream waits until a stream's messages up to a position have been posted, or given up on.
func (in *Intake) AwaitStream(ctx context.Context, stream string, position uint64) error {
	return in.Deliver(ctx, model.Envelope{After: map[string]uint64{stream: position}})
}

func (a *arrival) outcome(ctx context.Context) error {
	select {
	case <-a.settled.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := context.Cause(a.settled); !errors.Is(err, errCommitted) {
		return err
	}
	return nil
}

// arrive makes an envelope pending. Call [Intake.leave] afterwards.
func (in *Intake) arrive(e model.Envelope, at model.Time, queued bool) *arrival {
	e.Messages = slices.Clone(e.Messages)
	for i, m := range e.Messages {
		e.Messages[i].At = cmp.Or(m.At, model.Sooner(e.Sent, at))
	}
	a := &arrival{Envelope: e, inLine: queued && model.IsClientStream(e.Stream), left: make(chan struct{})}
	a.settled, a.settle = context.WithCancelCause(context.Background())
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pending = append(in.pending, a)
	if in.ctx.Err() != nil {
		a.settle(errStopped)
		return a
	}
	if e.Stream != "" {
		a.needs = append(a.needs, need{in.use(e.Stream), e.Prev})
	}
	for name, position := range e.After {
		a.needs = append(a.needs, need{in.use(name), position})
	}
	in.postReady()
	return a
}

func (in *Intake) leave(a *arrival) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.removePending(a)
	for _, n := range a.needs {
		n.users--
		n.used = time.Now()
		delete(n.uncommitted, a)
	}
}

func (in *Intake) removePending(a *arrival) {
	if i := slices.Index(in.pending, a); i >= 0 {
		in.pending = slices.Delete(in.pending, i, i+1)
		close(a.left)
	}
}

// postReady posts every pending envelope whose turn has come. It follows each event that
// may have brought one's turn.
func (in *Intake) postReady() {
	for progress := true; progress; {
		progress = false
		var delayed []*arrival
		for _, a := range slices.Clone(in.pending) {
			switch {
			case a.settled.Err() != nil:
			case a.inLine && (a.needs[0].loadingBriefly() || slices.ContainsFunc(delayed, a.follows)):
				delayed = append(delayed, a)
			case in.ready(a):
				in.post(a)
				progress = true
			}
		}
	}
}

// follows reports whether a should not overtake an envelope that was dequeued before it.
// Nothing promises an order between two clients' signals. But the queue nearly always keeps
// one, and the read of a new stream's positions should not spoil it.
func (a *arrival) follows(earlier *arrival) bool {
	return a.Stream == earlier.Stream || slices.ContainsFunc(a.Messages, func(m model.Message) bool { return earlier.isFor(m.To) })
}

func (a *arrival) isFor(id string) bool {
	return slices.ContainsFunc(a.Messages, func(m model.Message) bool { return m.To == id })
}

func (in *Intake) ready(a *arrival) bool {
	for _, n := range a.needs {
		if !n.loaded {
			return false
		}
		if !n.reached(n.position) {
			in.watchGap(n.stream)
			return false
		}
	}
	return true
}

// post gives an envelope's messages to their instances. If those have stopped taking
// messages, it stays pending until it is back in the queue.
func (in *Intake) post(a *arrival) {
	post := in.postLoose
	if a.Stream != "" {
		post = in.postInOrder
	}
	if post(a) {
		in.removePending(a)
	} else {
		a.settle(errStopped)
	}
}

// postLoose is for messages that are on no stream, and are harmless when repeated.
func (in *Intake) postLoose(a *arrival) bool {
	var left atomic.Int32
	left.Store(int32(len(a.Messages)) + 1)
	done := func(committed bool) {
		if !committed {
			a.settle(errStopped)
		} else if left.Add(-1) == 0 {
			a.settle(errCommitted)
		}
	}
	for i := range a.Messages {
		if !in.cfg.Post(&a.Messages[i], nil, done) {
			return false
		}
	}
	done(true)
	return true
}
