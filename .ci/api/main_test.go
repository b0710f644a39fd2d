package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

const library = `
-- go.mod --
module shop

go 1.26
-- internal/stock/stock.go --
package stock

type Item struct {
	Name  string ` + "`json:\"name\"`" + `
	count int
}

func (Item) Restock() {}
-- cart/cart.go --
package cart

import "shop/internal/stock"

const Most = 10

type Item stock.Item

type Cart[T any] struct{ items []T }

func (c *Cart[T]) Add(item T) {}

func Open(name string) error { return nil }

func Empty() {}

type Payer interface{ Pay() }

type Option interface{ apply(*stock.Item) }

type Gift struct{}

func (Gift) apply(*stock.Item) {}
`

func write(t *testing.T, source string) (dir string) {
	t.Helper()
	files, err := txtar.FS(txtar.Parse([]byte(source)))
	check(t, err)
	dir = t.TempDir()
	check(t, os.CopyFS(dir, files))
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// edit returns the library with a change, and the baseline from before it.
func edit(t *testing.T, from, to string) (dir, baseline string) {
	t.Helper()
	t.Parallel()
	if !strings.Contains(library, from) {
		t.Fatalf("the library has no %q", from)
	}
	baseline = filepath.Join(t.TempDir(), "baseline.txt")
	check(t, run(write(t, library), baseline, true))
	return write(t, strings.ReplaceAll(library, from, to)), baseline
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func TestABreakFailsAndCannotBeRecorded(t *testing.T) {
	for name, c := range map[string]struct{ from, to, want string }{
		"a removed function":          {"func Empty() {}", "", "Empty: removed"},
		"a removed package":           {"-- cart/", "-- basket/", "shop/cart: removed"},
		"a changed signature":         {"name string", "name []byte", "Open: changed"},
		"an added variadic":           {"name string", "name string, _ ...Option", "Open: changed"},
		"a changed generic method":    {"item T", "item *T", "Add: changed"},
		"a changed constant":          {"Most = 10", "Most = 11", "Most: value changed"},
		"a method that users lack":    {"Pay()", "Pay(); Refund()", "Payer.Refund: added"},
		"an option that fits no more": {"(Gift) apply", "(Gift) wrap", "Gift.ImplementsOption: removed"},
		"an internal type's field":    {"Name  string", "Title string", "Item.Name: removed"},
		"an internal type's ==":       {"count int", "count []int", "Item: old is comparable"},
		"a new encoding":              {"func Empty() {}", "func Empty() {}\nfunc (Item) MarshalText() ([]byte, error) { return nil, nil }", "Item.MarshalText: added, which"},
		"a changed JSON key":          {`"name"`, `"title"`, "Item.Name: tag changed"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, baseline := edit(t, c.from, c.to)
			wantError(t, run(dir, baseline, true), "break users' programs", c.want)
			wantError(t, run(dir, baseline, false), "break users' programs", c.want)
		})
	}
}

func TestAnAdditionPassesOnceItIsRecorded(t *testing.T) {
	for name, c := range map[string]struct{ from, to, want string }{
		"a function": {"func Empty() {}", "func Empty() {}\nfunc Fill() {}", "Fill: added"},
		"a field":    {"count int", "Count int", "Item.Count: added"},
		"a package":  {"-- go.mod --", "-- till/till.go --\npackage till\nfunc Ring() {}\n-- go.mod --", "shop/till: added"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, baseline := edit(t, c.from, c.to)
			wantError(t, run(dir, baseline, false), "record-api", c.want)
			check(t, run(dir, baseline, true))
			check(t, run(dir, baseline, false))
		})
	}
}

func TestWhatUsersCannotSeeLeavesTheBaselineAlone(t *testing.T) {
	for name, c := range map[string]struct{ from, to string }{
		"an unexported field": {"count int", "left, sold int"},
		"an internal method":  {"Restock", "Refill"},
		"an internal package": {"stock", "store"},
		"a sealing method":    {"apply(*stock.Item)", "set(int)"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, baseline := edit(t, c.from, c.to)
			before, err := os.ReadFile(baseline)
			check(t, err)
			check(t, run(dir, baseline, false))
			check(t, run(dir, baseline, true))
			if after, err := os.ReadFile(baseline); err != nil || !bytes.Equal(before, after) {
				t.Errorf("it went from\n%s\nto\n%s\nwith the error %v", before, after, err)
			}
		})
	}
}

func TestATypeThatUsersCannotNameIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ to, want string }{
		"an internal result":   {"func First() *stock.Item { return nil }", "exposes a type of shop/internal/stock"},
		"an internal alias":    {"type Thing = stock.Item", "exposes a type of shop/internal/stock"},
		"an unexported result": {"type lid int\nfunc Lid() lid { return 0 }", "undefined: lid"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, baseline := edit(t, "func Empty() {}", "func Empty() {}\n"+c.to)
			wantError(t, run(dir, baseline, true), c.want)
		})
	}
}

func TestAMissingBaselineFails(t *testing.T) {
	wantError(t, run(write(t, library), filepath.Join(t.TempDir(), "baseline.txt"), false), "baseline.txt")
}
