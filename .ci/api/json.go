package main

import (
	"fmt"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/exp/apidiff"
)

// retagged finds changed struct tags. Apidiff allows them, but they are the keys of JSON
// that users store and parse.
func retagged(before, after *types.Package) []apidiff.Change {
	var changes []apidiff.Change
	was, is := tags(before), tags(after)
	for _, field := range slices.Sorted(maps.Keys(was)) {
		if tag, kept := is[field]; kept && tag != was[field] {
			changes = append(changes, apidiff.Change{Message: fmt.Sprintf("%s: tag changed from %#q to %#q", field, was[field], tag)})
		}
	}
	return changes
}

func tags(pkg *types.Package) map[string]string {
	tags := map[string]string{}
	for _, name := range pkg.Scope().Names() {
		if s, ok := pkg.Scope().Lookup(name).Type().Underlying().(*types.Struct); ok {
			for i := range s.NumFields() {
				tags[name+"."+s.Field(i).Name()] = s.Tag(i)
			}
		}
	}
	return tags
}

// reencoded finds types that have gained an encoding of their own. Apidiff allows any new
// method, but these change the JSON too.
func reencoded(before, after *types.Package) []apidiff.Change {
	var changes []apidiff.Change
	for _, name := range before.Scope().Names() {
		for _, method := range []string{"MarshalJSON", "MarshalText", "UnmarshalJSON", "UnmarshalText"} {
			if !hasMethod(before, name, method) && hasMethod(after, name, method) {
				changes = append(changes, apidiff.Change{Message: fmt.Sprintf("%s.%s: added, which changes its JSON", name, method)})
			}
		}
	}
	return changes
}

func hasMethod(pkg *types.Package, typeName, method string) bool {
	t, ok := pkg.Scope().Lookup(typeName).(*types.TypeName)
	return ok && types.NewMethodSet(types.NewPointer(t.Type())).Lookup(pkg, method) != nil
}
