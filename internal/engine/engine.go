package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasehub/leasehub/internal/azure"
	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/keylock"
	"github.com/leasehub/leasehub/internal/leasetable"
	"github.com/leasehub/leasehub/internal/pool"
	"github.com/leasehub/leasehub/internal/replay"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/telemetry"
)

// Config is what the engines of one worker share.
type Config struct {
	Hub         *client.Hub
	Worker      string
	Workflows   map[string]replay.Func
	Pools       *pool.Runner
	Cache       *Cache
	TurnTimeout time.Duration
	Retention   time.Duration // 0 keeps finished instances
}

// ErrFenced means that another engine has taken the partition.
var ErrFenced = errors.New("another owner has fenced the partition")

type engine struct {
	Config
	p      *client.Partition
	epoch  int64
	log    *slog.Logger
	outage *telemetry.Outage

	// Each context ends no later than the one before.
	ctx     context.Context // the engine
	taking  context.Context // it accepts inputs
	serving context.Context // it is not draining
	fail    context.CancelCauseFunc
	tasks   sync.WaitGroup

	commits chan *change
	reads   window      // its share of the cache's
	garbage chan string // keys of garbage rows, for the sweeper

	actors   actors
	locals   locals
	streams  streams
	lines    lines
	relay    relay
	keys     keylock.Locks              // of lanes and unique keys
	arrivals keylock.Locks              // see arrival.go
	head     atomic.Pointer[store.Head] // as last committed
	joining  atomic.Int32               // instances on their way into the roster
}

// Run serves a partition until it has drained, ctx ends or it is fenced.
func Run(ctx context.Context, cfg Config, lease leasetable.Grant) error {
	e := &engine{
		Config: cfg, p: cfg.Hub.Partitions()[lease.Partition], log: lease.Logger,
		outage:  telemetry.NewOutage(lease.Logger, "serve the partition"),
		commits: make(chan *change), reads: make(window, 16), garbage: make(chan string, 1024),
	}
	e.ctx, e.fail = context.WithCancelCause(ctx)
	defer e.stop()
	var stopTaking, stopServing context.CancelFunc
	e.taking, stopTaking = context.WithCancel(e.ctx)
	defer stopTaking()
	e.serving, stopServing = context.WithCancel(e.taking)
	defer stopServing()

	head, err := e.fence(lease.Epoch)
	if err != nil {
		return err
	}
	if err := e.recoverOutbox(); err != nil {
		return err
	}
	e.head.Store(new(head))
	e.Hub.Metrics().Fenced(ctx, 0)
	defer e.Hub.Metrics().ObservePartition(e.p.N, e.observe)()
	e.tasks.Go(func() { e.fail(e.runCommitter(head)) })
	for _, active := range head.Roster {
		e.post(active.ID, input{})
	}
	e.tasks.Go(e.runScans)
	e.tasks.Go(e.runSweeper)
	leave := e.p.Serve(e)
	defer leave()
	listened := make(chan struct{})
	e.tasks.Go(func() {
		defer close(listened)
		e.listen()
	})

	select {
	case <-e.ctx.Done():
		return context.Cause(e.ctx)
	case <-lease.Draining:
	}
	// The partition is served throughout the first step, which is the only long one.
	stopServing()
	e.handOverLocals()
	leave()
	stopTaking()
	e.finishActors()
	e.flushOutbox()
	<-listened
	return context.Cause(e.ctx)
}

func (e *engine) stop() {
	e.fail(nil)
	e.finishActors()
	e.lines.mu.Lock() // A hint from this process may be starting a line.
	e.lines.byPrefix = nil
	e.lines.mu.Unlock()
	e.tasks.Wait()
	e.locals.orphan()
	e.Cache.forget(e)
}

// fence takes a fresh epoch and writes it to the head. Whatever is read afterwards
// is all that earlier engines will ever commit.
func (e *engine) fence(lease int64) (store.Head, error) {
	for {
		head, err := e.p.Head(e.ctx)
		if err == nil && head.Lease > lease {
			err = e.confirmLease(lease)
		}
		if err != nil {
			return head, err
		}
		head.Epoch, head.Lease, head.Owner = max(head.Epoch, lease)+1, lease, e.Worker
		head.Commit++
		etags, err := azure.Fetch(e.ctx, func() (map[string]azure.ETag, error) { return e.p.Submit(e.ctx, []azure.Write{head.Write()}) })
		if _, raced := errors.AsType[*store.ConflictError](err); !raced {
			head.ETag, e.epoch = etags[store.HeadKey], head.Epoch
			return head, err
		}
	}
}

// confirmLease tells a worker that was paused before it could fence, which must
// not depose its successor, from a lease table that was made anew.
func (e *engine) confirmLease(epoch int64) error {
	rows, err := e.Hub.Leases().Rows(e.ctx)
	if err == nil && rows[e.p.N].Epoch != epoch {
		return fmt.Errorf("%w: its lease is at epoch %d", ErrFenced, rows[e.p.N].Epoch)
	}
	return err
}

// persist tries until it succeeds or ctx ends, and reports which.
func (e *engine) persist(ctx context.Context, try func() error) bool {
	for failures := 0; ctx.Err() == nil; failures++ {
		err := try()
		if err != nil && ctx.Err() != nil {
			break
		}
		if e.outage.Observe(ctx, err); err == nil {
			return true
		}
		_ = azure.Sleep(ctx, azure.Backoff(failures, 20*time.Millisecond, 5*time.Second))
	}
	return false
}
