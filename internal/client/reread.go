package client

import (
	"errors"

	"github.com/leasehub/leasehub/internal/store"
)

// Reread calls read, which reads a row and then its blobs, until it finds no damage or the same
// damage twice. A writer may delete a blob between the two reads, and no blob's name is used again.
func Reread[T any](read func() (T, error)) (T, error) {
	const maxTries = 10
	var before string
	for try := 1; ; try++ {
		v, err := read()
		if !errors.Is(err, store.ErrDamaged) || err.Error() == before || try == maxTries {
			return v, err
		}
		before = err.Error()
	}
}
