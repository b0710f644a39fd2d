package leasetable

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/leasehub/leasehub/internal/storage/azure"
)

const (
	leasePartition = "leases"
	leasePrefix    = "lease:"
)

// Row is the stored lease of one partition.
type Row struct {
	Partition int
	Owner     Worker
	Next      Worker        // who has reserved the partition
	Leaving   bool          // the owner is stopping, and serves on until somebody reserves
	Epoch     int64         // raised by every claim
	Renewals  int64         // raised only by the owner
	Duration  time.Duration // how long Renewals may stand still
	ETag      azure.ETag    // empty if the partition was never claimed
	Written   time.Time     // by the service's clock
	Abandoned bool          // not stored: see [Table.Abandon]
}

// Draining reports whether the owner is giving the partition up.
func (r Row) Draining() bool { return r.Owner.Exists() && (r.Leaving || r.Next.Exists()) }

// LooksExpired judges by the service's own stamps, since one look cannot see a counter
// stand still. That is good enough to report by, though not to take over by.
func (r Row) LooksExpired(now time.Time) bool {
	const slack = 2 * time.Second // for a skew that is too small to be corrected
	return r.Owner.Exists() && now.Sub(r.Written) > r.Duration+slack
}

// Snapshot is the outcome of a manager's regular read.
type Snapshot struct {
	Rows []Row // by partition
	Size int   // how many rows were read, bells included
}

// Rows reads every partition's lease, for those who take no part in sharing them.
func (t *Table) Rows(ctx context.Context) ([]Row, error) {
	stored, err := t.store.List(ctx, azure.Query{Partition: leasePartition, Range: azure.Prefix(leasePrefix)})
	if err != nil {
		return nil, err
	}
	return t.decodeRows(stored), nil
}

// Read is a manager's regular read, tried once. It wakes the listeners of every
// bell that has been touched. An [Observer] reads no leases.
func (t *Table) Read(ctx context.Context, role Role) (Snapshot, error) {
	q := azure.Query{Partition: leasePartition}
	if role == Observer {
		q.Range = azure.Prefix(bellPrefix)
	}
	stored, _, err := query(ctx, t.rounds, q)
	if err != nil {
		return Snapshot{}, err
	}
	for _, row := range stored {
		if strings.HasPrefix(row.Key, bellPrefix) {
			t.bell(row.Key).hear(row.ETag)
		}
	}
	s := Snapshot{Size: len(stored)}
	if role != Observer {
		s.Rows = t.decodeRows(stored)
	}
	for p, r := range s.Rows {
		s.Rows[p].Abandoned = r.Owner.Exists() && t.abandoned[p].Load() == r.Epoch
	}
	return s, nil
}

// Write stores up to [azure.MaxWrites] rows, all or none, each only if it is
// unchanged since it was read. It tries once.
func (t *Table) Write(ctx context.Context, rows ...Row) error {
	writes := make([]azure.Write, len(rows))
	for i, r := range rows {
		if r.ETag == "" {
			writes[i] = azure.Insert(r.encode())
		} else {
			writes[i] = azure.Replace(r.encode(), r.ETag)
		}
	}
	_, err := t.rounds.Submit(ctx, leasePartition, writes...)
	return err
}

func leaseKey(partition int) string { return fmt.Sprintf("%s%03d", leasePrefix, partition) }

func (r Row) encode() azure.Row {
	row := azure.Row{
		Key:  leaseKey(r.Partition),
		Text: map[string]string{},
		Ints: map[string]int64{"Epoch": r.Epoch, "Renewals": r.Renewals, "DurationNs": int64(r.Duration)},
	}
	if r.Leaving {
		row.Ints["Leaving"] = 1
	}
	r.Owner.encode(row, "Owner")
	r.Next.encode(row, "Next")
	return row
}

// decodeRows returns a Row for every partition, and skips whatever else is stored.
func (t *Table) decodeRows(stored []azure.Row) []Row {
	rows := make([]Row, t.partitions)
	for p := range rows {
		rows[p].Partition = p
	}
	for _, row := range stored {
		p, err := strconv.Atoi(strings.TrimPrefix(row.Key, leasePrefix))
		if err != nil || p < 0 || p >= len(rows) || row.Key != leaseKey(p) {
			continue
		}
		rows[p] = Row{
			Partition: p,
			Owner:     decodeWorker(row, "Owner"),
			Next:      decodeWorker(row, "Next"),
			Leaving:   row.Ints["Leaving"] != 0,
			Epoch:     row.Ints["Epoch"],
			Renewals:  row.Ints["Renewals"],
			Duration:  time.Duration(row.Ints["DurationNs"]),
			ETag:      row.ETag,
			Written:   row.Modified,
		}
	}
	return rows
}
