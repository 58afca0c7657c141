package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Section is one mapping of the file: the top level, a source or a destination.
type Section struct {
	// Redactor masks every Secret and URL that was decoded from the section.
	Redactor

	node *yaml.Node
	at   location
	dir  string
	env  environment
	kind Kind
	// common are the keys that this package decodes.
	common []string
}

// Decode reads the section's own keys into a struct, over the defaults in it.
// Every key of the section must be a common one or one of the struct's.
//
// Fields take these tags: yaml (the key), required:"true", min (for numbers and
// durations) and oneof (words, without case). Variables are expanded in values.
// An empty value keeps the default, and a lone value serves for a list.
func (s *Section) Decode(own any) error {
	return s.decodeStruct(s.node, s.at, reflect.ValueOf(own).Elem(), func(key string) bool {
		return slices.Contains(s.common, key)
	}, s.common)
}

// decodeCommon reads a struct's keys and leaves the others for Decode.
func (s *Section) decodeCommon(common any) error {
	value := reflect.ValueOf(common).Elem()
	s.common = keysOf(fieldsOf(value))
	return s.decodeStruct(s.node, s.at, value, func(string) bool { return true }, nil)
}

// Errorf returns an error that names the line of a key, such as "api.guid", or
// of the nearest enclosing key that is present.
func (s *Section) Errorf(key, format string, args ...any) error {
	_, at := s.find(key)
	return at.errorf(format, args...)
}

// Has reports whether the file sets a key, such as "match.types".
func (s *Section) Has(key string) bool {
	node, _ := s.find(key)
	return node != nil
}

// Path resolves a path from the file against the file's folder.
func (s *Section) Path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

// Fingerprint changes when the section does, apart from the ignored keys.
func (s *Section) Fingerprint(ignored ...string) string {
	var lines []string
	for _, entry := range entriesOf(s.node) {
		if key := strings.ToLower(entry.key.Value); !slices.Contains(ignored, key) {
			// Loading has already reported any value that cannot be read.
			tree, _ := s.decodeTree(entry.value, s.at)
			lines = append(lines, key+"="+tree.canonical())
		}
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return hex.EncodeToString(sum[:8])
}

func (t Tree) canonical() string {
	if t.Scalar != nil {
		return fmt.Sprintf("%q", *t.Scalar)
	}
	var parts []string
	for _, field := range t.Fields {
		parts = append(parts, field.Name+":"+field.Value.canonical())
	}
	for _, item := range t.Items {
		parts = append(parts, item.canonical())
	}
	return "(" + strings.Join(parts, ",") + ")"
}

func (s *Section) find(key string) (*yaml.Node, location) {
	node, at := s.node, s.at
	for name := range strings.SplitSeq(key, ".") {
		entries := entriesOf(node)
		n := slices.IndexFunc(entries, func(e entry) bool { return strings.EqualFold(e.key.Value, name) })
		if n < 0 {
			node, at = nil, at.child(name, at.line)
		} else {
			node, at = entries[n].value, at.child(name, entries[n].key.Line)
		}
	}
	return node, at
}

// location is a place in the file.
type location struct {
	file string
	line int
	path string
}

func (l location) child(name string, line int) location {
	return location{file: l.file, line: line, path: strings.Trim(l.path+"."+name, ".")}
}

func (l location) errorf(format string, args ...any) error {
	if l.path == "" {
		return fmt.Errorf("%s:%d: %w", l.file, l.line, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("%s:%d: %s: %w", l.file, l.line, l.path, fmt.Errorf(format, args...))
}
