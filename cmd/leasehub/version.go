package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/leasehub/leasehub/internal/store"
)

// version names this release, and the newest stored format that it opens.
func version() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s, stored format %d", cmp.Or(module, "(devel)"), store.Format)
}
