package hubtest

import (
	"context"
	"slices"
)

// Mirror is a codec whose output is no JSON.
type Mirror struct{}

// Encode reverses data.
func (Mirror) Encode(_ context.Context, data []byte) ([]byte, error) {
	slices.Reverse(data)
	return data, nil
}

// Decode reverses it again.
func (m Mirror) Decode(ctx context.Context, data []byte) ([]byte, error) { return m.Encode(ctx, data) }
