package store

import (
	"bytes"
	"context"

	"github.com/leasehub/leasehub/internal/history"
)

// Codec seals payloads before they are stored.
type Codec interface {
	Encode(ctx context.Context, plain []byte) ([]byte, error)
	Decode(ctx context.Context, sealed []byte) ([]byte, error)
}

// contained makes a codec's panic an error. It runs on the hub's own goroutines.
type contained struct{ codec Codec }

func (c contained) Encode(ctx context.Context, data []byte) (_ []byte, err error) {
	defer recoverInto(&err)
	return c.codec.Encode(ctx, data)
}

func (c contained) Decode(ctx context.Context, data []byte) (_ []byte, err error) {
	defer recoverInto(&err)
	return c.codec.Decode(ctx, data)
}

func recoverInto(err *error) {
	if r := recover(); r != nil {
		*err = history.Panicked(r, nil)
	}
}

// HasCodec reports whether the hub was opened with a codec.
func (s *Store) HasCodec() bool { return s.codec != nil }

// seal puts the data of p through the hub's codec, if it has one.
func (s *Store) seal(ctx context.Context, p history.Payload) (_ history.Payload, err error) {
	if p.Sealed = s.codec != nil; p.Sealed {
		if p.Data, err = s.codec.Encode(ctx, bytes.Clone(p.Data)); err != nil {
			return history.Payload{}, damaged("the hub's codec cannot encode a value", err)
		}
	}
	return p, nil
}

// Seal is [Uploads.Pack] for a small value that belongs to no instance, and so can
// have no blob.
func (s *Store) Seal(ctx context.Context, plain history.Payload) (history.Payload, error) {
	if s.codec == nil {
		return plain, nil
	}
	return s.seal(ctx, history.Payload{Data: plain.JSON})
}
