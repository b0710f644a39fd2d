package client

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/leasehub/leasehub/internal/instance"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/route"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/wait"
)

const (
	// With no owner to announce its changes, an instance is read more often the more lately it has
	// changed, within these.
	followSoonest, followLatest = 25 * time.Millisecond, time.Second
	// followAnyway is for an owner that has been replaced, and does not know it.
	followAnyway = 10 * time.Second
)

// follower reads one instance's row whenever that may have changed, for all in this process who
// follow its status or its feeds.
type follower struct {
	p     *Partition
	id    string
	stop  context.CancelFunc
	poke  chan struct{}
	pages pages
	users int // guarded by the lock of the partition's doneReader

	mu           sync.Mutex // guards the rest
	readers      int        // of feeds
	begun, ended int        // reads
	view         *view
	older        store.Chunks // of the last log that was watched
	err          error        // of the last read
	changed      wait.Cond
}

// view is an instance's row at one time.
type view struct {
	*store.Instance
	whole wait.Shared[Inspected]
}

// Inspected is an instance with its whole log, or with the reason why that cannot be read. It is
// shared, and must not be changed.
type Inspected struct {
	*instance.Instance
	Damage error

	// Outdated, which only [Hub.Watch] sets, reports whether a later view is to come. A blob that
	// is missing may then only have been replaced.
	Outdated func(context.Context) bool
	// Purged, which only [Hub.Watch] sets, reports whether a finished run's deletion explains some damage.
	Purged func(ctx context.Context, damage error) bool
}

func (fo *follower) wake() { wait.Poke(fo.poke) }

// follow returns an instance's follower, and a view that was read after the call. Call leave
// unless there is an error.
func (h *Hub) follow(ctx context.Context, id string) (_ *follower, _ *view, err error) {
	if err := errors.Join(h.Check(), model.CheckID("id", id)); err != nil {
		return nil, nil, err
	}
	fo := h.PartitionOf(id).joinFollower(id)
	v, err := fo.fresh(ctx)
	if err == nil && v.Run == "" {
		if err = h.Persist(ctx, func() error { return fo.p.awaitArrivals(ctx) }); err == nil {
			v, err = fo.fresh(ctx)
		}
	}
	if err == nil && v.Run == "" {
		err = model.ErrNotFound
	}
	if err != nil {
		fo.leave()
	}
	return fo, v, err
}

func (p *Partition) joinFollower(id string) *follower {
	f := &p.done
	f.mu.Lock()
	defer f.mu.Unlock()
	p.beginReading(0)
	fo := f.followers[id]
	if fo == nil {
		ctx, stop := context.WithCancel(p.hub.ctx)
		fo = &follower{p: p, id: id, stop: stop, poke: make(chan struct{}, 1)}
		f.followers[id] = fo
		p.hub.spawn(func(context.Context) { fo.run(ctx) })
	}
	fo.users++
	return fo
}

func (fo *follower) leave() {
	f := &fo.p.done
	f.mu.Lock()
	defer f.mu.Unlock()
	if fo.users--; fo.users == 0 {
		fo.stop()
		delete(f.followers, fo.id)
	}
}

// fresh waits for a view that was read after the call.
func (fo *follower) fresh(ctx context.Context) (*view, error) {
	fo.mu.Lock()
	begun := fo.begun
	fo.mu.Unlock()
	fo.wake()
	return fo.await(ctx, func() bool { return fo.ended > begun })
}

// outdated is also true after an error, which [follower.next] then returns.
func (fo *follower) outdated(ctx context.Context, v *view) bool {
	now, err := fo.fresh(ctx)
	return err != nil || now != v
}

// next waits for a view other than v.
func (fo *follower) next(ctx context.Context, v *view) (*view, error) {
	return fo.await(ctx, func() bool { return fo.view != v || fo.err != nil })
}

func (fo *follower) await(ctx context.Context, ready func() bool) (*view, error) {
	fo.mu.Lock()
	defer fo.mu.Unlock()
	closed := func() bool { return fo.p.hub.ctx.Err() != nil }
	switch {
	case !fo.changed.Until(ctx, &fo.mu, func() bool { return ready() || closed() }):
		return nil, ctx.Err()
	case closed():
		return nil, ErrClosed
	}
	return fo.view, fo.err
}

func (fo *follower) run(ctx context.Context) {
	defer fo.edit(func() {})
	for changed := time.Now(); ctx.Err() == nil; {
		owner, began := fo.p.announcer(), time.Now() // Before the read, so that no change falls between them.
		if fo.read(ctx, owner != nil) {
			changed = began
		}
		next := began.Add(followAnyway)
		if owner == nil {
			next = began.Add(min(max(began.Sub(changed)/8, followSoonest), followLatest))
		}
		fo.pause(ctx, owner, next)
	}
}

func (fo *follower) edit(change func()) {
	fo.mu.Lock()
	defer fo.mu.Unlock()
	change()
	fo.changed.Broadcast()
}

// read reports whether the row has changed. If that is likely, it reads the new items beside it.
func (fo *follower) read(ctx context.Context, likely bool) (changed bool) {
	var ahead sync.WaitGroup
	fo.mu.Lock()
	fo.begun++
	if last := fo.view; likely && fo.readers > 0 && last != nil && last.Live() {
		ahead.Go(func() { _, _ = fo.page(ctx, last, last.Items) }) // A reader that needs them tries again.
	}
	fo.mu.Unlock()

	var row *store.Instance
	err := fo.p.hub.Persist(ctx, func() (err error) {
		row, err = fo.p.Read(ctx, fo.id)
		return err
	})
	ahead.Wait()
	fo.edit(func() {
		fo.ended, fo.err = fo.begun, err
		if changed = err == nil && (fo.view == nil || fo.view.Stored.ETag != row.Stored.ETag); changed {
			fo.view = &view{Instance: row}
		}
	})
	return changed
}

// pause ends at a time, at a poke, or once the owner is another.
func (fo *follower) pause(ctx context.Context, owner route.Owner, until time.Time) {
	for time.Until(until) > 0 && fo.p.announcer() == owner {
		select {
		case <-time.After(min(time.Until(until), 250*time.Millisecond)):
		case <-fo.poke:
			return
		case <-ctx.Done():
			return
		}
	}
}

// announcer returns the owner if all that it commits from now on is announced here, or else nil.
func (p *Partition) announcer() route.Owner {
	p.done.mu.Lock()
	defer p.done.mu.Unlock()
	if p.followsOwner() {
		return p.done.owner
	}
	return nil
}

// Watch yields the run that has an id, now and whenever its row has changed, until it has
// finished. If a later run takes the id between two reads, the last has only the ending.
func (h *Hub) Watch(ctx context.Context, id string) iter.Seq2[Inspected, error] {
	return func(yield func(Inspected, error) bool) {
		fo, v, err := h.follow(ctx, id)
		if err != nil {
			yield(Inspected{}, err)
			return
		}
		defer fo.leave()
		for last := v.Record; ; {
			in, err := v.whole.After(ctx, time.Time{}, func(ctx context.Context) (Inspected, error) { return fo.inspect(ctx, v) })
			if err == nil && in.Run != last.Run {
				in, err = h.replacedRun(ctx, last)
			}
			in.Outdated = func(ctx context.Context) bool { return in.Live() && fo.outdated(ctx, v) }
			in.Purged = func(ctx context.Context, damage error) bool {
				return !in.Live() && missing(damage) && errors.Is(fo.checkKept(ctx, in.Record), model.ErrNotFound)
			}
			if !yield(in, err) || err != nil || !in.Live() {
				return
			}
			last = in.Record
			if v, err = fo.next(ctx, v); err != nil {
				yield(Inspected{}, err)
				return
			}
		}
	}
}

func (fo *follower) inspect(ctx context.Context, v *view) (whole Inspected, err error) {
	h := fo.p.hub
	fo.mu.Lock()
	older := fo.older
	fo.mu.Unlock()
	if older, err = fo.p.ReadChunks(ctx, v.Instance, older); err == nil && v.Run != "" {
		fo.edit(func() { fo.older = older })
		return Inspected{Instance: instance.Load(v.Record, slices.Concat(older.Events, v.Tail))}, nil
	}
	err = h.Persist(ctx, func() error { // The log may have been replaced since.
		whole.Instance, err = h.Inspect(ctx, v.ID)
		return err
	})
	if whole.Instance != nil {
		whole.Damage, err = err, nil
	}
	return whole, err
}

func (h *Hub) replacedRun(ctx context.Context, last model.Record) (Inspected, error) {
	end, err := h.readReplaced(ctx, &Handle{ID: last.ID, Run: last.Run, Since: last.Created})
	ended := model.Record{ID: last.ID, Spec: last.Spec, Created: last.Created, Started: last.Started, Final: end.State, Outcome: end.Outcome}
	return Inspected{Instance: instance.Load(ended, nil)}, err
}
