package client

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/store"
)

func TestRereadGivesUpOnAWriterThatIsAlwaysFaster(t *testing.T) {
	reads := 0
	_, err := Reread(func() (int, error) {
		reads++
		return 0, fmt.Errorf("%w: blob %d: %w", store.ErrDamaged, reads, azure.ErrNotFound)
	})
	if reads != maxRereads || !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), "changed during each") {
		t.Errorf("after %d reads, got the error %v", reads, err)
	}
}
