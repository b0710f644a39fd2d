package engine

import (
	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/pool"
)

// dispatch is the attempts that a step begins.
type dispatch struct {
	local  []*pool.Execution
	queued []queuedTask
}

type queuedTask struct {
	history.Task
	ticket *pool.Ticket // nil after a recovery
}

// dispatch finds room for the instance's waiting activities, using first the
// tickets that came as inputs.
func (e *engine) dispatch(l *loaded, inputs []input) *dispatch {
	d := &dispatch{}
	l.Dispatch(e.epoch, func(t history.Task) history.Place {
		e.locals.mu.Lock() // Once a drain has seen the set, nothing joins it.
		defer e.locals.mu.Unlock()
		accept := pool.Slot | pool.Place
		if e.serving.Err() != nil {
			accept = pool.Place
		}
		ticket := takeTicket(inputs, t.Route, accept)
		if ticket == nil {
			ticket = e.Pools.TryReserve(t.Route, accept)
		}
		switch {
		case ticket == nil:
			return ""
		case ticket.Place == history.Queued:
			d.queued = append(d.queued, queuedTask{t, ticket})
		default:
			x := e.Pools.Prepare(ticket, t)
			d.local = append(d.local, x)
			e.locals.add(x)
		}
		return ticket.Place
	})
	return d
}

func takeTicket(inputs []input, route history.Route, accept pool.Accept) *pool.Ticket {
	for i, in := range inputs {
		if t := in.ticket; t != nil && t.Route == route && (t.Place == history.Queued || accept&pool.Slot != 0) {
			inputs[i].ticket = nil
			return t
		}
	}
	return nil
}

// start runs the local attempts, once they are committed. The relay has the rest.
func (d *dispatch) start(e *engine) {
	if len(d.local) > 0 {
		e.locals.mu.Lock()
		for _, x := range d.local {
			x.Start()
			e.locals.byID[x.ID][x] = true
		}
		e.locals.changed.broadcast()
		e.locals.mu.Unlock()
	}
	*d = dispatch{}
}

func (d *dispatch) discard(e *engine) {
	for _, t := range d.queued {
		t.ticket.Release()
	}
	e.locals.mu.Lock()
	defer e.locals.mu.Unlock()
	for _, x := range d.local {
		x.Discard()
		e.locals.remove(x)
	}
}
