package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/duration"
	"github.com/leasehub/leasehub/internal/handler"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/request"
	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/storage/leasetable"
	"github.com/leasehub/leasehub/taskhub"
)

// Process is the definition of a background process, with the type of its cursor.
type Process[Cursor any] struct{ def definition }

// definition keeps a mistake, for the first call that uses it to report.
type definition struct {
	name  string
	every time.Duration
	err   error
}

func (d definition) check() error { return cmp.Or(model.CheckName("name", d.name), d.err) }

func (d definition) wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s process %q: %w", doing, model.Clip(d.name, model.MaxName), err)
}

// Each bell has its own listeners, so a signal costs the waiting workers nothing.
func (d definition) signalBell(hub *client.Hub) *leasetable.Bell {
	return hub.Leases().Bell("signal/" + d.name)
}

func (d definition) vacancyBell(hub *client.Hub) *leasetable.Bell {
	return hub.Leases().Bell("vacancy/" + d.name)
}

// Option is a setting of [New].
type Option interface{ apply(*definition) }

// Every has the function run again d after it last succeeded, on whichever worker.
// Without it, only a signal does.
func Every(d time.Duration) Option { return interval(d) }

type interval time.Duration

func (i interval) apply(d *definition) {
	if d.every = time.Duration(i); i <= 0 {
		d.err = fmt.Errorf("its interval must be positive, not %v", d.every)
	}
	d.err = cmp.Or(d.err, duration.CheckUnit("an interval", d.every))
}

// New defines a process. Its name, of up to 100 bytes, is what its cursor is stored under.
func New[Cursor any](name string, opts ...Option) *Process[Cursor] {
	p := &Process[Cursor]{definition{name: name, err: model.CheckType[Cursor]()}}
	for _, opt := range opts {
		opt.apply(&p.def)
	}
	return p
}

// Name is the process's name.
func (p *Process[Cursor]) Name() string { return p.def.name }

// Handle gives the process its code. Its context ends when the worker stops, or
// before another worker can take over; the next holder then runs it again. After an
// error or a panic it is run again, with pauses that double from 1 s to 1 min.
func (p *Process[Cursor]) Handle(code func(context.Context, *Run[Cursor]) error, opts ...taskhub.HandleOption) taskhub.Handler {
	err := p.def.check()
	if err == nil && code == nil {
		err = errors.New("its handler is nil")
	}
	if err != nil {
		return taskhub.Handler(handler.Invalid(p.def.wrap("handle", err)))
	}
	run := func(ctx context.Context, t handler.Term) error {
		cursor, err := decodeCursor[Cursor](t.Cursor(ctx))
		if err != nil {
			return err
		}
		return code(ctx, &Run[Cursor]{p.def, t, cursor})
	}
	def := model.Definition{Kind: model.KindProcess, Name: p.def.name}
	serve := func(ctx context.Context, host handler.Host) { (&candidate{p.def, host, run}).serve(ctx) }
	return taskhub.Handler(handler.With(handler.Background(def, handler.Process{Serve: serve, Every: p.def.every, Call: run}), opts))
}

// Signal has the function run soon. Once it returns nil, a run that begins after the
// call will succeed, even if one is under way or no worker is up. Signals that come
// before one run count as one.
func (p *Process[Cursor]) Signal(ctx context.Context, hub *taskhub.Hub, opts ...taskhub.SendOption) error {
	err := cmp.Or(p.def.check(), request.CheckPlain(opts), (*client.Hub)(hub).Check())
	if err == nil {
		err = (*client.Hub)(hub).Leases().SetSignal(ctx, p.def.name)
	}
	if err == nil {
		ring(ctx, p.def.signalBell((*client.Hub)(hub)))
	}
	return p.def.wrap("signal", err)
}

// ring may fail: listeners also look unasked, only later.
func ring(ctx context.Context, bell *leasetable.Bell) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = bell.Ring(ctx)
}

// Status is the stored state of a process. It is zero if no worker ever held it.
type Status[Cursor any] struct {
	_ [0]func() // No == and no unkeyed literals, so that any field can be added.

	Cursor    Cursor    `json:"cursor"`
	Holder    string    `json:"holder,omitempty"`   // a worker's name, or empty; a dead one stays until another takes over
	Token     int64     `json:"token"`              // of the latest holder
	Succeeded time.Time `json:"succeeded,omitzero"` // when the function last did
}

// StatusOption is a setting of [Process.Status]. There are none yet.
type StatusOption interface{ applyStatus() }

// Status reads the process's state, in one request.
func (p *Process[Cursor]) Status(ctx context.Context, hub *taskhub.Hub, _ ...StatusOption) (Status[Cursor], error) {
	s, err := client.Reread(func() (Status[Cursor], error) { return p.status(ctx, (*client.Hub)(hub)) })
	return s, p.def.wrap("read", err)
}

func (p *Process[Cursor]) status(ctx context.Context, hub *client.Hub) (s Status[Cursor], err error) {
	if err := cmp.Or(p.def.check(), hub.Check()); err != nil {
		return s, err
	}
	row, err := azure.Fetch(ctx, func() (leasetable.LockRow, error) { return hub.Leases().ProcessLock(p.def.name).Read(ctx) })
	if err != nil {
		return s, err
	}
	stored, err := decodeState(row)
	if err != nil {
		return s, err
	}
	s.Holder, s.Token, s.Succeeded = row.Holder.Name, row.Token, stored.Succeeded.Std()
	s.Cursor, err = decodeCursor[Cursor](hub.Store().Open(ctx, stored.Cursor))
	return s, err
}
