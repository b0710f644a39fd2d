package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/azure"
	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/store"
)

// change is one atomic part of a commit.
type change struct {
	writes   []azure.Write
	marks    []mark
	counts   []store.Count
	endings  []history.Ending
	revoked  bool // an attempt in another process should stop
	messages []store.Letter
	tasks    []queuedTask
	posting  *store.Posting
	birth    *birth
	heads    []store.Head // of all partitions, to see which starts have arrived

	etag azure.ETag // of writes[0] afterwards; empty if the reply was lost
	done chan error
}

// commit returns once c is durable, or is known not to be. An engine that cannot
// tell has been fenced, and ctx ends.
func (e *engine) commit(ctx context.Context, c *change) error {
	if len(c.messages)+len(c.tasks) > 0 && !e.relay.awaitRoom(ctx) {
		return ctx.Err()
	}
	if c.birth != nil && !c.birth.claim() {
		return errWithdrawn
	}
	c.done = make(chan error, 1)
	select {
	case e.commits <- c:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-c.done:
		return err
	case <-e.ctx.Done():
		return e.ctx.Err()
	}
}

// runCommitter owns the head. It returns only when the engine must stop.
func (e *engine) runCommitter(head store.Head) error {
	var next *change
	for {
		if next == nil {
			select {
			case next = <-e.commits:
			case <-e.ctx.Done():
				return nil
			}
			runtime.Gosched() // Changes come in bursts; let the rest of this one arrive.
		}
		var group []*change
		group, next = e.gather(next)
		for len(group) > 0 {
			refused, err := e.commitGroup(&head, group)
			if err != nil {
				return err
			}
			if refused < 0 {
				break
			}
			group = slices.Delete(group, refused, refused+1)
		}
	}
}

// gather takes the changes that are waiting and fit, and returns the one that did not. Two
// may write one row: the sweeper may be purging the very instance that a step replaces.
func (e *engine) gather(c *change) (group []*change, left *change) {
	// The committer's own: the head, a token, a done row, and two outbox rows with their intents.
	budget := store.NewBudget(7, 2<<20)
	streams, endings := map[string]bool{}, 0
	for {
		known := len(streams)
		for _, m := range c.marks {
			streams[m.stream] = true
		}
		endings += len(c.endings)
		if fits := budget.Take(c.writes, len(streams)-known) && endings <= azure.MaxWrites; !fits && len(group) > 0 {
			return group, c
		}
		group = append(group, c)
		select {
		case c = <-e.commits:
		default:
			return group, nil
		}
	}
}

// transaction is a group of changes with all that the committer adds.
type transaction struct {
	head      store.Head
	writes    []azure.Write
	positions map[string]store.Positions
	done      store.Done
	letters   store.Outgoing
	tasks     store.Outgoing
	queued    []queuedTask
	births    []*birth
	tries     int
}

// commitGroup commits all of a group, or fails one change and returns its index.
func (e *engine) commitGroup(head *store.Head, group []*change) (refused int, err error) {
	head.Commit++ // Also after a refusal, so that no two transactions have one id.
	t, err := e.build(*head, group)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	etags, err := e.submit(t)
	if err != nil {
		refused = blame(group, t.writes, err)
		if refused < 0 {
			return 0, fmt.Errorf("commit: %w", err)
		}
		for _, b := range t.births {
			if t.tries == 1 { // Otherwise an earlier try may yet land.
				b.dispel()
			}
		}
		group[refused].done <- err
		return refused, nil
	}

	*head = t.head
	head.ETag = etags[store.HeadKey]
	e.head.Store(new(*head))
	e.Hub.Metrics().Commit(e.ctx, len(t.writes), began)
	for _, end := range t.done.Endings {
		e.Hub.Metrics().Finished(e.ctx, end.Name, string(end.State))
	}
	e.streams.committed(t.positions)
	e.relayLetters(&t.letters)
	e.relayTasks(&t.tasks, t.queued)
	if len(t.done.Endings) > 0 {
		e.p.Announce(t.done)
	}
	for _, c := range group {
		if len(c.writes) > 0 {
			c.etag = etags[c.writes[0].Key]
		}
		c.done <- nil
	}
	return -1, nil
}

func (e *engine) build(head store.Head, group []*change) (*transaction, error) {
	t := &transaction{head: head.Clone(), writes: make([]azure.Write, 1, azure.MaxWrites)}
	var marks []mark
	for _, c := range group {
		t.writes, marks, t.queued = append(t.writes, c.writes...), append(marks, c.marks...), append(t.queued, c.tasks...)
		for _, count := range c.counts {
			t.head.Add(count)
		}
		if c.heads != nil {
			t.head.Forget(e.p.N, c.heads)
		}
		for _, end := range c.endings {
			t.head.Add(store.Count{Label: end.Name, State: end.State, Delta: 1})
		}
		t.done.Endings = append(t.done.Endings, c.endings...)
		for _, l := range c.messages {
			t.head.Send(&l)
			t.letters.Letters = append(t.letters.Letters, l)
		}
		if c.revoked {
			t.head.Revoked++
		}
		if c.posting != nil {
			t.head.Post(c.posting)
		}
		if c.birth != nil {
			t.births = append(t.births, c.birth)
		}
	}
	if len(t.births) > 0 {
		token := e.p.NewToken()
		t.writes = append(t.writes, token)
		for _, b := range t.births {
			b.doubt(token)
		}
	}
	for _, q := range t.queued {
		t.tasks.Tasks = append(t.tasks.Tasks, q.Task)
	}
	for _, o := range []*store.Outgoing{&t.letters, &t.tasks} {
		if len(o.Letters)+len(o.Tasks) == 0 {
			continue
		}
		var writes []azure.Write
		if !e.persist(e.ctx, func() (err error) {
			writes, err = e.p.PutOutgoing(e.ctx, head.Commit, o)
			return err
		}) {
			return nil, e.ctx.Err()
		}
		t.writes = append(t.writes, writes...)
	}
	t.positions = e.streams.with(marks)
	for stream, p := range t.positions {
		t.writes = append(t.writes, store.PutPositions(stream, p))
		t.head.Receive(stream, e.streams.intake(stream, p))
	}
	if len(t.done.Endings) > 0 {
		t.done.At = max(e.p.Now(), head.Done+1)
		t.head.Done, t.writes = t.done.At, append(t.writes, t.done.Write())
	}
	t.head.Fold()
	t.writes[0] = t.head.Write()
	return t, nil
}

// submit sends the identical transaction until its outcome is known.
func (e *engine) submit(t *transaction) (etags map[string]azure.ETag, err error) {
	if !e.persist(e.ctx, func() error {
		t.tries++
		if etags, err = e.p.Submit(e.ctx, t.writes); azure.Transient(err) || errors.Is(err, azure.ErrDenied) {
			return err
		}
		return nil
	}) {
		return nil, e.ctx.Err()
	}
	if conflict, ok := errors.AsType[*store.ConflictError](err); !ok || conflict.Key != store.HeadKey {
		return etags, err
	}

	var stored store.Head
	if !e.persist(e.ctx, func() (err error) {
		if stored, err = e.p.Head(e.ctx); errors.Is(err, store.ErrNewer) {
			e.fail(err)
		}
		return err
	}) {
		return nil, e.ctx.Err()
	}
	if stored.Epoch != t.head.Epoch || stored.Commit != t.head.Commit {
		e.Hub.Metrics().Fenced(e.ctx, 1)
		return nil, fmt.Errorf("%w: %q holds epoch %d", ErrFenced, stored.Owner, stored.Epoch)
	}
	return map[string]azure.ETag{store.HeadKey: stored.ETag}, nil // An earlier try was applied.
}

// blame returns the change whose write was refused, or -1.
func blame(group []*change, writes []azure.Write, err error) int {
	var key string
	if conflict, ok := errors.AsType[*store.ConflictError](err); ok {
		key = conflict.Key
	} else if refusal, ok := errors.AsType[*azure.Error](err); ok && refusal.Index > 0 {
		key = writes[refusal.Index].Key
	}
	return slices.IndexFunc(group, func(c *change) bool { return store.Change{Writes: c.writes}.Touches(key) })
}
