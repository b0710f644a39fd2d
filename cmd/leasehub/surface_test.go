package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var record = flag.Bool("record", false, "write new commands and flags to testdata/surface.txt")

func (*output[T]) keys() []string { return keys("", reflect.TypeFor[T]()) }

// surface has a line for each command, operand, flag, default and key of JSON that scripts
// can depend on.
func surface(cmd *cobra.Command) []string {
	if cmd.Hidden {
		return nil
	}
	lines := []string{cmd.CommandPath()}
	add := func(words ...string) { lines = append(lines, cmd.CommandPath()+" "+strings.Join(words, " ")) }
	for i, operand := range strings.Fields(cmd.Use)[1:] {
		add(fmt.Sprint("#", i+1), operand)
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		add("--"+f.Name, f.Value.Type())
		if f.Shorthand != "" {
			add("-"+f.Shorthand, f.Name)
		}
		if f.DefValue != "" && f.DefValue != "false" {
			add("--"+f.Name, "=", f.DefValue)
		}
		if o, ok := f.Value.(interface{ keys() []string }); ok {
			for _, key := range o.keys() {
				add("--"+f.Name, key)
			}
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, surface(sub)...)
	}
	return lines
}

// keys returns the path, as jq has it, and the kind of each value in the JSON of a type.
func keys(path string, t reflect.Type) (all []string) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return keys(path, t.Elem())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{path + " " + t.Name()}
	case kind == reflect.Slice:
		return keys(cmp.Or(path, ".")+"[]", t.Elem())
	case kind == reflect.Map:
		return keys(path+".*", t.Elem())
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.Anonymous && name == "" {
			all = append(all, keys(path, f.Type)...)
		} else if f.IsExported() && name != "-" {
			all = append(all, keys(path+"."+cmp.Or(name, f.Name), f.Type)...)
		}
	}
	return all
}

func TestCommandsAndFlagsAreAsRecorded(t *testing.T) {
	const path = "testdata/surface.txt"
	text, err := os.ReadFile(path)
	check(t, err)
	recorded, current := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), surface(newRootCommand())
	for _, line := range recorded {
		if !slices.Contains(current, line) {
			t.Errorf("%q is gone, which breaks users' scripts", line)
		}
	}
	if *record && !t.Failed() {
		check(t, os.WriteFile(path, []byte(strings.Join(current, "\n")+"\n"), 0o644))
		return
	}
	for _, line := range current {
		if !slices.Contains(recorded, line) {
			t.Errorf("%q is new: to keep it for good, run .ci/record-api", line)
		}
	}
}
