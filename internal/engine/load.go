package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/leasehub/leasehub/internal/engine/turn"
	"github.com/leasehub/leasehub/internal/instance"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/store"
)

// loaded is an instance in memory.
type loaded struct {
	*instance.Instance
	stored store.Stored

	behind     []model.Message // for the next members of its lane, as last read
	code       turn.Code
	machine    instance.Machine // nil until a turn needs it
	machineRun string
}

func (e *engine) load(ctx context.Context, id string, inputs []input, last error) (*loaded, error) {
	if l := e.Cache.take(e, id); l != nil {
		return l, nil
	}
	if last == nil {
		if l := e.presume(ctx, id, inputs[0]); l != nil {
			return l, nil
		}
	}
	row, err := e.read(ctx, id)
	if err != nil {
		return nil, err
	}
	if inputs[0].start != nil && row.Run != "" {
		e.idTaken.Store(new(time.Now()))
	}
	return e.open(ctx, row, last)
}

// presume returns the instance as its first input says that it is, or nil if it must be read.
// If that is wrong, the commit is refused.
func (e *engine) presume(ctx context.Context, id string, in input) *loaded {
	if e.presumesFree(in) {
		return &loaded{Instance: instance.Load(model.Record{ID: id}, nil)}
	}
	if in.message == nil || in.message.Hint == nil || in.message.Hint.ETag == "" {
		return nil
	}
	row, _ := e.p.FromHint(ctx, in.message.Hint) // A bad hint is no hint.
	if row == nil || row.ID != id || row.Adopted || !row.Live() || row.Rewind {
		return nil
	}
	return &loaded{Instance: instance.Load(row.Record, row.Tail), stored: row.Stored}
}

// open reads the history of a row. last is why the update's previous try failed, if it did.
func (e *engine) open(ctx context.Context, row *store.Instance, last error) (_ *loaded, err error) {
	var log []model.Event
	refusal, refused := errors.AsType[*azure.Error](last)
	switch {
	case !row.NeedsLog():
		err = model.ErrFinished
	// The same update would fail again. It is blocked instead, so that its inputs are
	// committed and the cause is shown.
	case row.Live() && errors.Is(last, store.ErrBlobs):
		err = last
	case row.Live() && refused && refusal.Status == http.StatusBadRequest:
		err = fmt.Errorf("storage refuses its next step: %w", last)
	default:
		log, err = e.p.ReadLog(ctx, row)
		// A finished instance cannot be blocked, and would lose the signals that wait in it.
		if err != nil && !errors.Is(err, store.ErrDamaged) && (!errors.Is(err, store.ErrBlobs) || !row.Live()) {
			return nil, err
		}
	}
	if err != nil {
		return &loaded{Instance: instance.Damaged(row.Record, row.Tail, err), stored: row.Stored}, nil
	}
	return &loaded{Instance: instance.Load(row.Record, log), stored: row.Stored}, nil
}

// presumesFree reports whether to start an instance without reading its id, which nearly always
// saves a request. If the id is taken, the insert is refused, and holds up its neighbours for a
// moment. So an id that the user chose is read first while such ids have lately been taken.
func (e *engine) presumesFree(in input) bool {
	const wary = time.Minute
	if in.message == nil || in.message.StartsFreshID() {
		return in.message != nil
	}
	taken := e.idTaken.Load()
	return in.start != nil && !e.p.EndedLately(in.message.To) && (taken == nil || time.Since(*taken) > wary)
}

func (e *engine) read(ctx context.Context, id string) (row *store.Instance, err error) {
	err = e.withRead(ctx, func() error {
		row, err = e.p.Read(ctx, id)
		return err
	})
	return row, err
}

// withRead bounds the reads in progress, since each takes a connection.
func (e *engine) withRead(ctx context.Context, read func() error) error {
	for _, reads := range []*semaphore.Weighted{e.reads, e.Cache.reads} {
		if err := reads.Acquire(ctx, 1); err != nil {
			return err
		}
		defer reads.Release(1)
	}
	return read()
}
