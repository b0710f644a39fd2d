package engine

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/instance"
	"github.com/leasehub/leasehub/internal/pool"
)

// locals is the attempts that the partition's rows say run in this process.
type locals struct {
	mu      sync.Mutex
	byID    map[string]map[*pool.Execution]bool // whether it has started
	changed signal
}

func (s *locals) add(x *pool.Execution) {
	if s.byID == nil {
		s.byID = map[string]map[*pool.Execution]bool{}
	}
	if s.byID[x.ID] == nil {
		s.byID[x.ID] = map[*pool.Execution]bool{}
	}
	s.byID[x.ID][x] = false
}

func (s *locals) remove(x *pool.Execution) {
	if delete(s.byID[x.ID], x); len(s.byID[x.ID]) == 0 {
		delete(s.byID, x.ID)
	}
	s.changed.broadcast()
}

func revokes(revoked []instance.Revocation, x *pool.Execution) bool {
	return slices.Contains(revoked, instance.Revocation{Ref: x.Ref, Attempt: x.Attempt})
}

// has reports whether all of one instance's revoked attempts are here.
func (s *locals) has(revoked []instance.Revocation) bool {
	if len(revoked) == 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for x := range s.byID[revoked[0].ID] {
		if revokes(revoked, x) {
			n++
		}
	}
	return n == len(revoked)
}

// settle brings the set in line with a committed record.
func (s *locals) settle(r *history.Record, revoked []instance.Revocation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for x := range s.byID[r.ID] {
		if revokes(revoked, x) {
			x.Revoke()
		}
		if a := r.Attempts[x.Seq]; x.Run != r.Run || a == nil || a.N != x.Attempt || a.Place != history.Local {
			s.remove(x)
		}
	}
}

// orphan leaves the attempts of an engine that did not drain to run on.
func (s *locals) orphan() {
	for _, executions := range s.byID {
		for x := range executions {
			x.Watch()
		}
	}
}

// handOverLocals returns once no row says that an attempt runs here. Each has
// either ended or been backed by a queue message.
func (e *engine) handOverLocals() {
	s := &e.locals
	grace, cancel := context.WithTimeout(e.ctx, drainPatience) // Quick ones end by themselves, at no cost.
	defer cancel()
	s.mu.Lock()
	s.changed.await(grace, &s.mu, func() bool { return len(s.byID) == 0 })
	s.mu.Unlock()

	var g errgroup.Group
	g.SetLimit(16)
	defer g.Wait() //nolint:errcheck // They return none.
	asked := map[*pool.Execution]bool{}
	for {
		var fresh []*pool.Execution
		s.mu.Lock()
		s.changed.await(e.ctx, &s.mu, func() bool {
			for _, executions := range s.byID {
				for x, started := range executions {
					if started && !asked[x] {
						fresh, asked[x] = append(fresh, x), true
					}
				}
			}
			return len(fresh) > 0 || len(s.byID) == 0
		})
		s.mu.Unlock()
		if len(fresh) == 0 {
			return
		}
		for _, x := range fresh {
			g.Go(func() error {
				e.handOver(x)
				return nil
			})
		}
	}
}

func (e *engine) handOver(x *pool.Execution) {
	running := false
	e.persist(e.ctx, func() (err error) {
		running, err = x.HandOver(e.ctx)
		return err
	})
	if running {
		x.Watch()
		e.post(x.ID, input{message: new(x.Report(history.HandedOver, history.Payload{}))})
	}
}
