package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/txtar"
)

// compare says how two surfaces differ. What they import besides comes from outside.
func compare(recorded, current *txtar.Archive, outside types.Importer) (breaks, additions []string, err error) {
	before, err := load(recorded, outside)
	if err != nil {
		return nil, nil, fmt.Errorf("read the baseline: %w", err)
	}
	after, err := load(current, outside)
	if err != nil {
		return nil, nil, fmt.Errorf("an exported declaration uses something that users cannot name: %w", err)
	}
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if after[path] == nil {
			breaks = append(breaks, path+": removed")
			continue
		}
		for _, c := range slices.Concat(apidiff.Changes(before[path], after[path]).Changes, retagged(before[path], after[path]), reencoded(before[path], after[path])) {
			if c.Compatible {
				additions = append(additions, path+": "+c.Message)
			} else {
				breaks = append(breaks, path+": "+c.Message)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if before[path] == nil {
			additions = append(additions, path+": added")
		}
	}
	return breaks, additions, nil
}

// load type-checks a surface, and returns its packages by path.
func load(surface *txtar.Archive, outside types.Importer) (map[string]*types.Package, error) {
	l := loader{surface.Files, outside, map[string]*types.Package{}}
	for _, f := range surface.Files {
		if _, err := l.Import(f.Name); err != nil {
			return nil, err
		}
	}
	return l.loaded, nil
}

type loader struct {
	files   []txtar.File
	outside types.Importer
	loaded  map[string]*types.Package
}

func (l loader) Import(path string) (*types.Package, error) {
	if pkg := l.loaded[path]; pkg != nil {
		return pkg, nil
	}
	i := slices.IndexFunc(l.files, func(f txtar.File) bool { return f.Name == path })
	if i < 0 {
		return l.outside.Import(path)
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, path, l.files[i].Data, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok {
			f.Body = new(ast.BlockStmt) // A generic function must have one.
		}
	}
	config := types.Config{Importer: l, IgnoreFuncBodies: true}
	l.loaded[path], err = config.Check(path, fset, []*ast.File{file}, nil)
	return l.loaded[path], err
}
