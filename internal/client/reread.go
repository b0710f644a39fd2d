package client

import (
	"errors"
	"fmt"

	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/store"
)

// maxRereads ends the wait for a writer that is always faster than the reader.
const maxRereads = 32

// Reread calls read, which reads a row and then what that points to, until nothing is missing or the
// same thing is missing twice. A writer may delete it between the two reads, and no name is used again.
func Reread[T any](read func() (T, error)) (T, error) {
	var before string
	for reads := 1; ; reads++ {
		v, err := read()
		switch {
		case !missing(err) || err.Error() == before:
			return v, err
		case reads == maxRereads:
			return v, fmt.Errorf("it changed during each of %d reads: %w", reads, err)
		}
		before = err.Error()
	}
}

// missing reports whether a blob or a part of a history was not where a row said.
func missing(err error) bool {
	return errors.Is(err, store.ErrDamaged) && errors.Is(err, azure.ErrNotFound)
}
