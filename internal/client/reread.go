package client

import (
	"errors"

	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/store"
)

// Reread calls read, which reads a row and then its blobs, until no blob is missing or the same
// one is missing twice. A writer may delete a blob between the two reads, and no name is used again.
func Reread[T any](read func() (T, error)) (T, error) {
	var before string
	for {
		v, err := read()
		if !blobMissing(err) || err.Error() == before {
			return v, err
		}
		before = err.Error()
	}
}

func blobMissing(err error) bool {
	return errors.Is(err, store.ErrDamaged) && errors.Is(err, azure.ErrNotFound)
}
