package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/azure"
)

// maxTail is how much of a log is rewritten with every turn.
const maxTail = 16 << 10

// Stored is what storage holds under one id. The zero value is nothing.
type Stored struct {
	ETag     azure.ETag
	Keys     []string // of its active, timer and backlog rows
	Rostered bool

	layout
	name, run    string
	generation   int
	version      int
	listing, key azure.Row
	blobs        []string // that the row itself points to
	chunked      int      // events at the start of the caller's log that are in chunks
}

// layout says where the older part of a log is.
type layout struct {
	Log    string `json:"log,omitempty"`
	Chunks int    `json:"chunks,omitempty"`
}

// header is the first line of an instance's row. The second is the log's tail.
type header struct {
	model.Record
	layout
}

// Instance is an instance's row.
type Instance struct {
	model.Record
	Tail   []model.Event
	Stored Stored
}

// Read reads an instance's row. If there is none, the Record has only its ID.
func (p *Partition) Read(ctx context.Context, id string) (*Instance, error) {
	for before := azure.ETag(""); ; {
		row, err := p.get(ctx, InstanceKey(id))
		if err != nil || row.ETag == "" {
			return &Instance{Record: model.Record{ID: id}}, err
		}
		// A huge row's blob is removed soon after the row is next written.
		if in, err := p.decodeInstance(ctx, row); !errors.Is(err, ErrDamaged) || row.ETag == before {
			return in, err
		}
		before = row.ETag
	}
}

func (p *Partition) decodeInstance(ctx context.Context, row azure.Row) (*Instance, error) {
	data, err := p.unpackRow(ctx, row)
	if err != nil {
		return nil, err
	}
	first, second, _ := bytes.Cut(data, []byte("\n"))
	var h header
	in := &Instance{}
	if err := errors.Join(json.Unmarshal(first, &h), json.Unmarshal(second, &in.Tail)); err != nil {
		return nil, damaged("row "+row.Key, err)
	}
	if h.Run == "" {
		return nil, damaged("row "+row.Key, errors.New("it names no run"))
	}
	for seq, a := range h.Attempts {
		if a == nil {
			return nil, damaged("row "+row.Key, fmt.Errorf("the attempt of step %d is null", seq))
		}
	}
	in.Record = h.Record
	in.Stored = describe(&in.Record, h.layout, in.Tail, row)
	return in, nil
}

func describe(r *model.Record, l layout, tail []model.Event, row azure.Row) Stored {
	s := Stored{ETag: row.ETag, Keys: indexKeys(r), Rostered: r.Rostered, layout: l, name: r.Name, run: r.Run, generation: r.Generation, version: r.Version, blobs: blobsOf(tail, row)}
	for p := range r.Payloads {
		s.blobs = appendBlob(s.blobs, p.Blob)
	}
	if s.key = keyRow(r); listed(r) {
		s.listing = listingRow(r, l.Chunks == 0 && len(s.blobs) == 0 && !r.Replaces && !r.Extras)
	}
	return s
}

// blobsOf returns the blobs of some events and of the row that holds them.
func blobsOf(events []model.Event, row azure.Row) []string {
	blobs := appendBlob(nil, row.Text[blobProperty])
	for i := range events {
		for p := range events[i].Payloads {
			blobs = appendBlob(blobs, p.Blob)
		}
	}
	return blobs
}

func appendBlob(blobs []string, name string) []string {
	if name == "" {
		return blobs
	}
	return append(blobs, name)
}

func chunkKeys(log string) string { return chunkPrefix + log + ":" }

// ReadLog returns the whole log of in, which is the log to give to [Uploads.Save]
// from then on.
func (p *Partition) ReadLog(ctx context.Context, in *Instance) ([]model.Event, error) {
	older, err := p.ReadChunks(ctx, in, Chunks{})
	if err != nil {
		return nil, err
	}
	if in.Stored.chunked = len(older.Events); len(older.Events) == 0 {
		return in.Tail, nil
	}
	return append(older.Events, in.Tail...), nil
}

// Chunks is the older part of a log, which never changes.
type Chunks struct {
	Events []model.Event
	of     layout
}

// ReadChunks returns the log of in without its tail. It reads only what known lacks.
func (p *Partition) ReadChunks(ctx context.Context, in *Instance, known Chunks) (Chunks, error) {
	want := in.Stored.layout
	if known.of.Log != want.Log || known.of.Chunks > want.Chunks {
		known = Chunks{}
	}
	from, events := known.of.Chunks, slices.Clip(known.Events)
	if from == want.Chunks {
		return known, nil
	}
	rest := azure.Prefix(chunkKeys(want.Log))
	rest.From += number(from)
	rows, err := p.list(ctx, rest, want.Chunks-from)
	if err != nil {
		return Chunks{}, err
	}
	for n := range want.Chunks - from {
		if key := chunkKeys(want.Log) + number(from+n); n == len(rows) || rows[n].Key != key {
			return Chunks{}, damaged("history row "+key, azure.ErrNotFound)
		}
		more, err := decodeRow[[]model.Event](ctx, p.Store, rows[n])
		if err != nil {
			return Chunks{}, err
		}
		events = append(events, more...)
	}
	return Chunks{events, want}, nil
}

func decodeRow[T any](ctx context.Context, s *Store, row azure.Row) (T, error) {
	var v T
	data, err := s.unpackRow(ctx, row)
	if err != nil {
		return v, err
	}
	if err := json.Unmarshal(data, &v); err != nil {
		return v, damaged("row "+row.Key, err)
	}
	return v, nil
}

// encode is for this module's own types, which always encode.
func encode[T any](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Errorf("encode %T: %w", v, err))
	}
	return data
}
