package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leasehub/leasehub/internal/engine/commit"
	"github.com/leasehub/leasehub/internal/engine/turn"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/store"
	"golang.org/x/sync/semaphore"
)

// Workflow code can end its process in ways that nothing recovers from, such as a stack
// overflow or a panic on its own goroutine. The turn is not committed, so the next owner
// would run it and die too, for ever.
//
// The head counts the owners that died in a row. After two, an owner is careful: it notes
// each turn in the head before running it, and the turn's commit takes the note away. An
// instance whose note is left over is a suspect. Suspects take their turns one at a time,
// and one that has been running at three deaths is quarantined.
const (
	carefulAfter    = 2
	quarantineAfter = 3
	// lastTryAfter is how long an owner must live before it gives a suspect its last try.
	// Deaths with other causes come in bursts, and would get an innocent instance blocked.
	lastTryAfter = 30 * time.Second
	// probation is how long an owner must live to end the count.
	probation = lastTryAfter + time.Minute
	// maxNoted keeps the head small.
	maxNoted = 32
)

var errKillsProcess = fmt.Errorf("its code was running each of %d times that its worker died: mend it and retry the instance, or terminate it", quarantineAfter)

// crashWatch is the state of an owner that follows deaths.
type crashWatch struct {
	serving   context.Context
	committer *commit.Committer
	careful   atomic.Bool
	began     time.Time
	noted     *semaphore.Weighted
	suspects  *semaphore.Weighted // the whole worker's
}

func newCrashWatch(serving context.Context, committer *commit.Committer, suspects *semaphore.Weighted) *crashWatch {
	w := &crashWatch{serving: serving, committer: committer, began: time.Now(), noted: semaphore.NewWeighted(maxNoted), suspects: suspects}
	w.careful.Store(committer.Head().Deaths >= carefulAfter)
	return w
}

// run ends the count of deaths once this owner has lived long enough.
func (w *crashWatch) run() {
	if w.committer.Head().Deaths > 0 && azure.Sleep(w.serving, probation) == nil {
		w.careful.Store(false)
		w.editHead(w.serving, func(h *store.Head) { h.Deaths, h.Turns = 0, nil })
	}
}

func (w *crashWatch) editHead(ctx context.Context, edit func(*store.Head)) {
	_ = w.committer.Commit(ctx, &commit.Change{EditHead: edit}) // If that fails, the engine is ending.
}

// holdBack returns how long a run must still wait, if its next turn is its last try.
func (w *crashWatch) holdBack(run string) time.Duration {
	if w.committer.Head().Turns[store.TurnNote(run)] != quarantineAfter-1 {
		return 0
	}
	return lastTryAfter - time.Since(w.began)
}

// crashNote is one turn's note in the head.
type crashNote struct {
	name string
	held []*semaphore.Weighted
}

// enter returns nil if a run's code may take its turn. Call leave in any case.
func (w *crashWatch) enter(ctx context.Context, run string) (note crashNote, _ error) {
	name := store.TurnNote(run)
	deaths, needed := w.committer.Head().Turns[name], []*semaphore.Weighted{w.noted}
	if deaths >= quarantineAfter {
		return crashNote{name: name}, errKillsProcess
	}
	if deaths > 0 {
		needed = []*semaphore.Weighted{w.suspects, w.noted}
	}
	for _, s := range needed {
		if s.Acquire(w.serving, 1) != nil {
			return note, turn.ErrPostponed
		}
		note.held = append(note.held, s)
	}
	note.name = name
	return note, w.committer.Commit(ctx, &commit.Change{EditHead: func(h *store.Head) { h.BeginTurn(name) }})
}

// leave takes the note away if the update's commit did not, since the process lives.
func (w *crashWatch) leave(ctx context.Context, note crashNote) {
	if note.name != "" && w.committer.Head().Turns[note.name] > 0 {
		w.editHead(ctx, func(h *store.Head) { delete(h.Turns, note.name) })
	}
	for _, s := range note.held {
		s.Release(1)
	}
}

// guardAgainstCrash returns nil if the instance's code may run.
func (u *update) guardAgainstCrash(ctx context.Context) (err error) {
	w := u.e.crashes
	if !w.careful.Load() {
		return nil
	}
	if wait := w.holdBack(u.Run); wait > 0 {
		u.snoozed = u.snoozed || u.NeedsMachine() // A machine fires its timer in its turn.
		inboxes, id := u.e.inboxes, u.ID
		time.AfterFunc(wait, func() { inboxes.post(id, input{}) })
		return turn.ErrPostponed
	}
	// A Terminate that waited in the queue must not need the turn that it is meant to prevent.
	brief, cancel := context.WithDeadline(w.serving, w.began.Add(3*time.Second))
	defer cancel()
	u.e.intake.AwaitPosted(brief, u.ID, u.e.p.Now().Add(-time.Since(w.began)))
	if slices.ContainsFunc(u.e.inboxes.waiting(u.ID), func(in input) bool { return in.message != nil && in.message.Kind == model.MsgTerminate }) {
		return turn.ErrPostponed
	}
	u.crashNote, err = w.enter(ctx, u.Run)
	return err
}
