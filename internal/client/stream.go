package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/store"
)

// retireAfter is how long a stream is idle before its sender tries to retire it.
const retireAfter = 10 * time.Minute

// stream is this process's ordered messages to one partition.
type stream struct {
	batcher[model.Message]

	state       sync.Mutex
	name        string // empty until the first message, and once retired
	last, acked uint64
	inFlight    map[string]inFlight // by id
	remembered  int                 // how many of those were left after the last look
	sending     bool
}

// Send delivers messages for one instance once each, after those whose Send has returned. After an
// error, any of them may have been delivered.
func (h *Hub) Send(ctx context.Context, messages ...model.Message) error {
	p := h.PartitionOf(messages[0].To)
	if messages[0].Kind != model.MsgEmit {
		defer p.done.expect(messages[0].To)
	}
	return p.stream.do(ctx, messages...)
}

// Unapplied returns the partitions whose owners have yet to apply something that Send took.
func (h *Hub) Unapplied(ctx context.Context) ([]*Partition, error) {
	var behind []*Partition
	for _, p := range h.partitions {
		p.stream.state.Lock()
		name, acked := p.stream.name, p.stream.acked
		p.stream.state.Unlock()
		if name == "" {
			continue
		}
		done, err := p.applied(ctx, name, acked)
		if err != nil {
			return nil, err
		}
		if !done {
			behind = append(behind, p)
		}
	}
	return behind, nil
}

// applied reports whether the owner has passed every position of a stream up to last.
func (p *Partition) applied(ctx context.Context, stream string, last uint64) (bool, error) {
	positions, err := p.Positions(ctx, stream)
	return err == nil && positions.Gap() > last, err
}

func (p *Partition) flushStream(ctx context.Context, calls []*call[model.Message]) int {
	s := &p.stream
	e := pack(calls)
	calls = calls[:len(e.Messages)]
	var controls store.Controls
	hasControl := slices.ContainsFunc(e.Messages, func(m model.Message) bool { return m.Kind.IsControl() })
	if hasControl {
		var err error
		if controls, err = p.Controls(ctx); err != nil {
			return answer(calls, err)
		}
		e.After = controls.Latest
	}
	s.state.Lock()
	if s.name == "" {
		s.name, s.last, s.acked = model.ClientStream(model.RandomID()), 0, 0
		p.hub.spawn(p.retireStream)
	}
	e.Stream, e.Prev, e.First, e.Sent = s.name, s.acked, s.last+1, p.Now()
	s.last, s.sending = e.Last(), true
	s.state.Unlock()

	applied, err := p.Route.Send(ctx, e)

	s.state.Lock()
	if s.sending = false; err == nil {
		s.acked = s.last
	}
	if err == nil && !applied {
		s.noteSignals(e)
	}
	s.state.Unlock()
	if hasControl && err == nil && !applied {
		err = p.AddControl(ctx, controls, e.Stream, e.Last())
	}
	return answer(calls, err)
}

// retireStream lets the owner forget the stream. It waits until all of it has
// been applied, or the next stream's messages could overtake this one's.
func (p *Partition) retireStream(ctx context.Context) {
	s := &p.stream
	var before uint64
	for azure.Sleep(ctx, retireAfter) == nil {
		s.state.Lock()
		name, last, acked := s.name, s.last, s.acked
		s.state.Unlock()
		if last != before {
			before = last
			continue
		}
		if done, _ := p.applied(ctx, name, acked); !done { // A failed read is tried again.
			continue
		}
		s.state.Lock()
		idle := s.last == last && s.acked == acked && !s.sending
		if idle {
			s.name, s.inFlight = "", nil
		}
		s.state.Unlock()
		if idle {
			return
		}
	}
}
