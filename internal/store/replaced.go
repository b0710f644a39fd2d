package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/azure"
)

// When a later run takes an id, the ending of the one before stays for a day, for its waiters.
// A run that is archived also stays as an instance, under another id, until it is purged.

// EndingGrace is how long the ending of a replaced run is kept at least.
const EndingGrace = 24 * time.Hour

// Ending is how a replaced run ended. An id's endings are stored as if they were the older
// events of a log, so that they and their blobs are collected in the same way.
type Ending struct {
	Run       string        `json:"run"`
	Name      string        `json:"name"`
	State     model.State   `json:"state"`
	Outcome   model.Payload `json:"value,omitzero"` // unless it is archived
	Archived  bool          `json:"archived,omitempty"`
	Inherited []string      `json:"inherited,omitempty"` // see [model.Record.Inherited]

	SignalsDropped bool `json:"signalsDropped,omitempty"` // see [model.Record.SignalsDropped]
}

// endingsOf names the log of an id's endings.
func endingsOf(id string) string { return fmt.Sprintf("r%.16x", sha256.Sum256([]byte(id))) }

// keepReplaced returns the writes for replaced runs, and the blobs that those point to. An
// archived one must have its new ID. The blobs in taken belong to the current run.
func (u *Uploads) keepReplaced(ctx context.Context, runs []model.Replaced, taken []string) (writes []azure.Write, owned []string, _ error) {
	var endings []Ending
	for _, run := range runs {
		end := Ending{Run: run.Run, Name: run.Name, State: run.Final, Archived: run.Archived, Inherited: run.Inherited, SignalsDropped: run.SignalsDropped}
		if !run.Archived {
			end.Outcome, owned = run.Outcome, appendBlob(owned, run.Outcome.Blob)
		} else {
			giveUpBlobs(&run, slices.Concat(taken, owned))
			c, blobs, err := u.write(ctx, Stored{}, &run.Record, run.Log)
			if err != nil {
				return nil, nil, err
			}
			writes, owned = append(writes, c.Writes...), append(owned, blobs...)
		}
		endings, writes = append(endings, end), append(writes, u.expireItems(run)...)
	}
	log := endingsOf(cmp.Or(runs[0].Was, runs[0].ID)) + ":" + number(u.p.Now()) + model.RandomID()[:8]
	row, err := u.packRow(ctx, chunkKeys(log)+number(0), encode(endings))
	expiry := azure.Row{Key: u.p.expiringKey(EndingGrace, Garbage), Data: encode(garbage{Log: log})}
	return append(writes, azure.Put(row), azure.Put(expiry)), appendBlob(owned, row.Text[blobProperty]), err
}

// giveUpBlobs leaves out of an archive the large values that went on to a later run with its
// signals. A blob belongs to one run.
func giveUpBlobs(run *model.Replaced, taken []string) {
	slices.Sort(taken)
	drop := func(p *model.Payload) bool {
		if _, found := slices.BinarySearch(taken, p.Blob); found {
			*p = model.Payload{}
		}
		return true
	}
	drop(&run.Input)
	for i := range run.Log {
		run.Log[i].Payloads(drop)
	}
}

// Endings yields the endings of the runs of an id that were replaced since a time, oldest first.
func (p *Partition) Endings(ctx context.Context, id string, since model.Time) iter.Seq2[Ending, error] {
	q := azure.Query{Partition: p.key, Range: azure.Prefix(chunkKeys(endingsOf(id)))}
	q.From += number(max(since, 0))
	return func(yield func(Ending, error) bool) {
		for row, err := range p.table.Rows(ctx, q) {
			var endings []Ending
			if err == nil {
				endings, err = decodeRow[[]Ending](ctx, p.Store, row)
			}
			if err != nil {
				yield(Ending{}, err)
				return
			}
			for _, end := range endings {
				if !yield(end, nil) {
					return
				}
			}
		}
	}
}
