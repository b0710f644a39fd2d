package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/route"
	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/wait"
)

const (
	// clockSlack is how far two corrected clocks may differ.
	clockSlack = 4 * time.Second
	// maxRecent is how many endings a partition keeps for waiters yet to come.
	maxRecent = 1024
	// followFor is how long after its last waiter a process goes on hearing of endings by link.
	followFor = time.Minute
	// doneTrust is how old a done row is sure to be stored still.
	doneTrust = store.DoneGrace - 4*clockSlack
)

// doneReader follows a partition's done rows while anybody waits, so that any number of
// waiters cost one read, and none if the owner announces its endings here.
type doneReader struct {
	mu        sync.Mutex
	waiters   map[string][]*waiter // by id
	count     int
	callers   map[string][]*caller // by their calls, and by their keys
	followers map[string]*follower // by id
	heard     model.Time           // when it last knew of every done row
	newest    time.Time            // when the last waiter came, or had cause to expect an ending
	polling   bool
	poke      chan struct{}

	// recent has each id's last ending from since to cursor.
	since, cursor model.Time
	owner         route.Owner // whose announcements have followed on from cursor
	recent        map[string]model.Ending
	order         []seen
}

type seen struct {
	id, run string
	at      model.Time
}

type waiter struct {
	id, run string
	ended   chan model.Ending
	told    bool // of its run's outcome, which a later run's ending must not displace
}

func (w *waiter) awaits(s seen) bool { return s.id == w.id && (s.run == w.run || w.run == "") }

// tell never blocks. The reader's lock is held.
func (w *waiter) tell(end model.Ending) {
	if w.told {
		return
	}
	select {
	case <-w.ended: // The later ending matters.
	default:
	}
	w.ended <- end
	w.told = end.Run == w.run && !end.Outcome.IsZero()
}

// watch registers a waiter. It reports whether the done rows are sure to show the run's
// ending, so that its row need not be read.
func (p *Partition) watch(run Handle) (w *waiter, covered bool) {
	f := &p.done
	f.mu.Lock()
	defer f.mu.Unlock()
	p.beginReading(run.Live)
	w = &waiter{id: run.ID, run: run.Run, ended: make(chan model.Ending, 1)}
	f.waiters[run.ID], f.count = append(f.waiters[run.ID], w), f.count+1
	f.hurry()
	switch end, ok := f.recent[run.ID]; {
	case ok && end.Run == run.Run:
		if w.tell(end); w.told || end.State == model.StateCompleted { // Any other may have been retried.
			return w, true
		}
	case ok && slices.ContainsFunc(f.order, w.awaits): // A later run's ending has displaced it.
		return w, false
	}
	return w, run.Live != 0 && run.Live.Add(-clockSlack) >= f.since
}

// beginReading comes before a waiter, a caller or a follower is added. The rows that it needs are
// those since a time, or else from now. The lock is held.
func (p *Partition) beginReading(since model.Time) {
	f := &p.done
	if f.waiters == nil {
		f.waiters, f.callers, f.followers = map[string][]*waiter{}, map[string][]*caller{}, map[string]*follower{}
		f.poke = make(chan struct{}, 1)
	}
	if p.skipOldRows(since); !f.polling {
		f.polling = p.hub.spawn(p.poll)
	}
}

func (f *doneReader) needed() bool { return f.count+len(f.callers) > 0 }

// skipOldRows moves a cursor that has fallen behind while nobody needed the rows.
func (p *Partition) skipOldRows(since model.Time) {
	f, now := &p.done, p.Now()
	if stale := now.Add(-store.DoneGrace / 2); !f.needed() && f.cursor < stale && !p.followsOwner() {
		if f.since = now.Add(-2 * clockSlack); since > stale {
			f.since = since.Add(-2 * clockSlack) // Room for those started just before.
		}
		f.cursor, f.owner = f.since, nil
	}
}

// hurry has the done rows read quickly for a while. The lock is held.
func (f *doneReader) hurry() {
	f.newest = time.Now()
	wait.Poke(f.poke)
}

// expect says that a message has been sent to an instance, which may well end it.
func (f *doneReader) expect(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiters[id]) > 0 {
		f.hurry()
	}
}

func (p *Partition) unwatch(w *waiter) {
	f := &p.done
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count--
	if f.waiters[w.id] = slices.DeleteFunc(f.waiters[w.id], func(v *waiter) bool { return v == w }); len(f.waiters[w.id]) == 0 {
		delete(f.waiters, w.id)
	}
}

func (p *Partition) followsOwner() bool {
	return p.done.owner != nil && p.done.owner == p.Route.Direct()
}

// announce tells this process's waiters of a done row that its owner committed.
func (p *Partition) announce(d store.Done) {
	f := &p.done
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.take(d); p.followsOwner() {
		f.cursor = max(f.cursor, d.At)
	}
}

func (f *doneReader) take(d store.Done) {
	if f.recent == nil {
		f.recent = map[string]model.Ending{}
	}
	f.tellCallers(d.Answers)
	for _, id := range d.Changed {
		if follower := f.followers[id]; follower != nil {
			follower.wake()
		}
	}
	for _, end := range d.Endings {
		for _, w := range f.waiters[end.ID] {
			w.tell(end)
		}
		f.recent[end.ID], f.order = end, append(f.order, seen{end.ID, end.Run, d.At})
	}
	for ; len(f.order) > maxRecent; f.order = f.order[1:] {
		if old := f.order[0]; f.recent[old.id].Run == old.run {
			delete(f.recent, old.id)
		}
		f.since = max(f.since, f.order[0].at+1)
	}
}

func (p *Partition) poll(ctx context.Context) {
	f := &p.done
	for p.pause(ctx) {
		began := p.Now()
		f.mu.Lock()
		if f.heard.Add(doneTrust) < began { // The process was paused, so its link may be dead.
			f.owner = nil
		}
		if p.followsOwner() {
			f.heard = began
		}
		p.skipOldRows(0)
		cursor, skip := f.cursor, p.followsOwner() || !f.needed() && p.Route.Direct() == nil
		f.mu.Unlock()
		if skip {
			continue
		}
		owner := p.Route.Follow(ctx) // Before the read, so that no ending falls between them.
		rows, err := p.DoneSince(ctx, cursor)
		if err != nil { // Waiters read their own rows in time, and report what lasts.
			_ = azure.Sleep(ctx, time.Second)
			continue
		}
		f.mu.Lock()
		for _, d := range rows {
			f.take(d)
			f.cursor = max(f.cursor, d.At)
		}
		f.noteMissed(cursor, p.Now().Add(-doneTrust))
		f.owner, f.heard = owner, began
		f.mu.Unlock()
	}
}

// noteMissed follows a read from cursor that is sure to have had only the rows since a time. Whoever
// may have missed one reads for itself. The lock is held.
func (f *doneReader) noteMissed(cursor, since model.Time) {
	if f.heard >= since {
		return
	}
	for _, callers := range f.callers {
		for _, c := range callers {
			if c.since < since && len(c.own) == 0 {
				c.wake()
			}
		}
	}
	if cursor >= since { // Every row after the cursor was still there, so no waiter has missed one.
		return
	}
	f.since = max(f.since, since)
	for _, waiters := range f.waiters {
		for _, w := range waiters {
			w.tell(model.Ending{})
		}
	}
}

// pause waits until the next read is due, and reports whether anybody still waits.
// A young wait is likely to end soon, and many waits mean that reads are shared.
func (p *Partition) pause(ctx context.Context) bool {
	f := &p.done
	for start := time.Now(); ; {
		f.mu.Lock()
		if f.polling = (f.needed() || len(f.followers) > 0 || time.Since(f.newest) < followFor && p.followsOwner()) && ctx.Err() == nil; !f.polling {
			if route.Unfollow(f.owner) {
				f.owner = nil
			}
			f.mu.Unlock()
			return false
		}
		interval := max(5*time.Millisecond, start.Sub(f.newest)/8, min(time.Duration(f.count)*4*time.Millisecond, 250*time.Millisecond))
		if len(f.callers) > 0 { // However many there are, each expects its answer soon.
			interval = max(25*time.Millisecond, start.Sub(f.newest)/8)
		}
		if p.followsOwner() || !f.needed() && p.Route.Direct() == nil {
			interval = 250 * time.Millisecond // Only to notice that it has gone, or come.
		}
		f.mu.Unlock()
		left := min(interval, time.Second) - time.Since(start)
		if left <= 0 {
			return true
		}
		select {
		case <-time.After(left):
		case <-f.poke:
		case <-ctx.Done():
		}
	}
}

// EndedLately reports whether this process has heard of the end of a run with the id.
func (p *Partition) EndedLately(id string) bool {
	p.done.mu.Lock()
	defer p.done.mu.Unlock()
	_, ended := p.done.recent[id]
	return ended
}
