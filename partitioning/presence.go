package partitioning

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/leasehub/leasehub/internal/storage/leasetable"
	"github.com/leasehub/leasehub/internal/telemetry"
)

// presence keeps the worker's heartbeat row, and learns from the other rows who
// is there.
type presence struct {
	table   *leasetable.Table
	member  leasetable.Member
	timeout time.Duration
	outage  *telemetry.Outage
	workers atomic.Pointer[[]worker] // nil until a heartbeat has succeeded
}

func newPresence(m *Manager) *presence {
	return &presence{
		table:   m.table,
		member:  leasetable.Member{Worker: m.self, Started: time.Now(), Info: m.cfg.Info},
		timeout: m.cfg.RoundTimeout,
		outage:  telemetry.NewOutage(m.log, "send heartbeats"),
	}
}

// announce makes the first heartbeat, unless that is done.
func (p *presence) announce(ctx context.Context) error {
	if p.workers.Load() != nil {
		return nil
	}
	return p.beat(ctx)
}

// keep makes the later heartbeats, apart from the rounds so that none can delay a
// renewal. It removes the row when leave is closed.
func (p *presence) keep(ctx context.Context, leave <-chan struct{}) {
	for pause := leasetable.HeartbeatInterval; ; {
		select {
		case <-time.After(pause):
		case <-leave:
			p.leave(ctx)
			return
		case <-ctx.Done():
			return
		}
		err := p.beat(ctx)
		if ctx.Err() != nil {
			return
		}
		p.outage.Observe(ctx, err)
		switch {
		case err == nil:
			pause = leasetable.HeartbeatInterval
		case pause == leasetable.HeartbeatInterval: // Others will soon take the worker for overdue.
			pause /= 8
		default:
			pause = leasetable.HeartbeatInterval / 4
		}
	}
}

func (p *presence) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	members, err := p.table.Heartbeat(ctx, p.member)
	if err == nil {
		p.workers.Store(new(workersOf(members)))
	}
	return err
}

func (p *presence) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	_ = p.table.Leave(ctx, p.member.Worker) // A row that stays goes stale in a minute.
}

// fleet is the workers that the last heartbeat found.
func (p *presence) fleet() []worker {
	if workers := p.workers.Load(); workers != nil {
		return *workers
	}
	return nil
}

func workersOf(members []leasetable.Member) []worker {
	workers := make([]worker, len(members))
	for i, m := range members {
		workers[i] = m.Worker
	}
	return workers
}
