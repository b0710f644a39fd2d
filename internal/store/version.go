package store

import (
	"context"
	"errors"
	"math"

	"github.com/leasehub/leasehub/internal/azure"
	"github.com/leasehub/leasehub/internal/history"
)

const versionPrefix = "tpl:" // name, number (newest first)

// Version is one published content of an automation's template. It never changes.
type Version struct {
	Number  int             `json:"number"`
	Hash    string          `json:"hash"`
	Content history.Payload `json:"content"`
}

func versionLine(name string) string { return versionPrefix + azure.Escape(name) + ":" }

// LatestVersion reads a template's newest version, with its content packed. If there
// is none, its Number is 0.
func (s *Store) LatestVersion(ctx context.Context, name string) (Version, error) {
	rows, err := s.table.List(ctx, azure.Query{Partition: catalogPartition, Range: azure.Prefix(versionLine(name)), Top: 1})
	if err != nil || len(rows) == 0 {
		return Version{}, err
	}
	return decodeRow[Version](ctx, s, rows[0])
}

// AddVersion stores a version with plain content. It reports false if the number is
// taken.
func (s *Store) AddVersion(ctx context.Context, name string, v Version) (added bool, err error) {
	p, err := s.seal(ctx, history.Payload{Data: zip(v.Content.JSON), Zipped: true})
	if err != nil {
		return false, err
	}
	if len(p.Data) > maxInline {
		p.Blob = "templates/" + history.NewToken()
		if err := azure.Retry(ctx, func() error { return s.blobs.Put(ctx, p.Blob, p.Data) }); err != nil {
			return false, err
		}
		p.Data = nil
	}
	v.Content = p
	insert := azure.Insert(azure.Row{Key: versionLine(name) + number(math.MaxInt64-int64(v.Number)), Data: encode(v)})
	_, err = azure.Fetch(ctx, func() ([]azure.ETag, error) { return s.table.Submit(ctx, catalogPartition, insert) })
	if errors.Is(err, azure.ErrExists) {
		return false, nil
	}
	return err == nil, err
}
