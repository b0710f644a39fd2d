package leasetable

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/storage/azure"
)

const (
	// HeartbeatInterval is how often a worker announces itself.
	HeartbeatInterval = 20 * time.Second
	// MaxInfo is the most bytes in [Member.Info].
	MaxInfo = 512 << 10

	staleAfter  = 3 * HeartbeatInterval
	deleteAfter = 10 * time.Minute

	memberPartition = "workers"
)

// Member is a worker's heartbeat row.
type Member struct {
	Worker
	Started time.Time     // by the worker's clock
	Seen    time.Time     // the last heartbeat, by the service's clock
	Silence time.Duration // since then, by the same clock, which may be up to a second short
	Info    []byte
}

// Members lists the workers whose heartbeat is under a minute old, by name.
func (t *Table) Members(ctx context.Context) ([]Member, error) {
	return azure.Fetch(ctx, func() ([]Member, error) {
		rows, now, err := query(ctx, t.store, azure.Query{Partition: memberPartition})
		live, _ := triage(rows, now, staleAfter)
		return members(live, now), err
	})
}

// Heartbeat announces m, clears away the rows of workers long dead and returns
// the live members. It tries once.
func (t *Table) Heartbeat(ctx context.Context, m Member) ([]Member, error) {
	row := azure.Row{
		Key:  m.Token,
		Text: map[string]string{},
		Ints: map[string]int64{"StartedMs": m.Started.UnixMilli()},
		Data: m.Info,
	}
	m.encode(row, "")
	if _, err := t.rounds.Submit(ctx, memberPartition, azure.Put(row)); err != nil {
		return nil, err
	}
	rows, _, err := query(ctx, t.rounds, azure.Query{Partition: memberPartition})
	if err != nil {
		return nil, err
	}
	live, sweep := triage(rows, time.Time{}, staleAfter) // The row just written tells the time.
	// If this fails, another worker was first, or a later heartbeat will do it.
	_, _ = t.rounds.Submit(ctx, memberPartition, sweep[:min(len(sweep), azure.MaxWrites)]...)
	return members(live, time.Time{}), nil
}

// Leave removes w's heartbeat row.
func (t *Table) Leave(ctx context.Context, w Worker) error {
	_, err := azure.Fetch(ctx, func() ([]azure.ETag, error) {
		return t.rounds.Submit(ctx, memberPartition, azure.Delete(w.Token, azure.AnyETag))
	})
	if errors.Is(err, azure.ErrNotFound) {
		return nil
	}
	return err
}

// serviceTime is the service's clock, which shows at least now, and at least the time of the newest row.
func serviceTime(rows []azure.Row, now time.Time) time.Time {
	for _, row := range rows {
		if row.Modified.After(now) {
			now = row.Modified
		}
	}
	return now
}

// triage sorts heartbeat rows by their age on the service's clock alone.
func triage(rows []azure.Row, now time.Time, maxAge time.Duration) (live []azure.Row, sweep []azure.Write) {
	now = serviceTime(rows, now)
	for _, row := range rows {
		switch age := now.Sub(row.Modified); {
		case age < maxAge:
			live = append(live, row)
		case age >= deleteAfter:
			sweep = append(sweep, azure.Delete(row.Key, row.ETag))
		}
	}
	return live, sweep
}

func members(rows []azure.Row, now time.Time) (all []Member) {
	now = serviceTime(rows, now)
	for _, row := range rows {
		started := time.UnixMilli(row.Ints["StartedMs"])
		all = append(all, Member{decodeWorker(row, ""), started, row.Modified, now.Sub(row.Modified), row.Data})
	}
	slices.SortStableFunc(all, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
