package config

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// Limits on the file, with its aliases expanded.
const (
	maxValues  = 200_000
	maxNesting = 32
)

// parseYAML returns the top-level mapping, with aliases resolved.
func parseYAML(text, file string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, second yaml.Node
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s is empty; `cmsgate init` writes a config to start from", file)
	case err != nil:
		return nil, fmt.Errorf(`%s: %w (indent with spaces, and inside [] or {} quote a variable: "${NAME}")`, file, err)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || !isNull(second.Content[0])) {
		return nil, fmt.Errorf("%s holds more than one YAML document; remove the --- between them", file)
	}
	budget := maxValues
	if err := resolveAliases(&document, 0, &budget); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return document.Content[0], nil
}

func resolveAliases(node *yaml.Node, depth int, budget *int) error {
	if *budget--; *budget < 0 || depth > maxNesting {
		return fmt.Errorf("line %d: more than %d values or %d levels, aliases included", node.Line, maxValues, maxNesting)
	}
	for n, child := range node.Content {
		if child.Kind == yaml.AliasNode {
			node.Content[n] = child.Alias
		}
		if err := resolveAliases(node.Content[n], depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

type entry struct{ key, value *yaml.Node }

// entriesOf lists a mapping's own entries, then those that "<<" merges in.
func entriesOf(node *yaml.Node) []entry {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	var entries, merged []entry
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].ShortTag() != "!!merge" {
			entries = append(entries, entry{pair[0], pair[1]})
			continue
		}
		for _, mapping := range itemsOf(pair[1]) {
			merged = append(merged, entriesOf(mapping)...)
		}
	}
	for _, candidate := range merged {
		if !slices.ContainsFunc(entries, func(e entry) bool { return strings.EqualFold(e.key.Value, candidate.key.Value) }) {
			entries = append(entries, candidate)
		}
	}
	return entries
}

// itemsOf lists a sequence's items; any other value is a list of one.
func itemsOf(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// distinctEntries lists a mapping's entries and refuses a repeated key.
func distinctEntries(node *yaml.Node, at location) ([]entry, error) {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nil, at.errorf("must be a mapping of `key: value` lines")
	}
	entries := entriesOf(node)
	lines := make(map[string]int, len(entries))
	for _, e := range entries {
		key := strings.ToLower(e.key.Value)
		if line, repeated := lines[key]; repeated {
			return nil, at.child(e.key.Value, e.key.Line).errorf("already set on line %d; keep one", line)
		}
		lines[key] = e.key.Line
	}
	return entries, nil
}

// Suggest words the fix for a name that is not among the known ones.
func Suggest(name string, known []string) string {
	if len(known) == 0 {
		return "there are none"
	}
	distance := func(candidate string) int { return levenshtein.ComputeDistance(strings.ToLower(name), candidate) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= 2 {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of: " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
}
