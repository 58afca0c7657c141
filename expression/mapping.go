package expression

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
)

// Mapping builds a JSON value from an event. Each result is encoded as a value
// of its own, so no text can break out of its place. It is safe for concurrent use.
type Mapping struct {
	parts []part
	// pending is the fixed JSON after the last part.
	pending []byte
}

// part is an expression, and the fixed JSON that comes before it.
type part struct {
	before  []byte
	program *program
	tree    config.Tree
}

// CompileMapping checks a tree whose scalars are expressions.
func CompileMapping(tree config.Tree) (*Mapping, error) {
	var m Mapping
	if err := m.add(tree); err != nil {
		return nil, err
	}
	return &m, nil
}

func (m *Mapping) add(tree config.Tree) error {
	switch {
	case tree.Scalar != nil:
		return m.addExpression(tree)
	case len(tree.Fields) > 0:
		separator := byte('{')
		for _, field := range tree.Fields {
			name, _ := json.Marshal(field.Name) // Text always encodes.
			m.pending = append(append(append(m.pending, separator), name...), ':')
			if err := m.add(field.Value); err != nil {
				return err
			}
			separator = ','
		}
		m.pending = append(m.pending, '}')
	case len(tree.Items) > 0:
		separator := byte('[')
		for _, entry := range tree.Items {
			m.pending = append(m.pending, separator)
			if err := m.add(entry); err != nil {
				return err
			}
			separator = ','
		}
		m.pending = append(m.pending, ']')
	case tree.Empty != "":
		m.pending = append(m.pending, tree.Empty...)
	default:
		m.pending = append(m.pending, "null"...)
	}
	return nil
}

func (m *Mapping) addExpression(tree config.Tree) error {
	if strings.TrimSpace(*tree.Scalar) == "" {
		m.pending = append(m.pending, `""`...)
		return nil
	}
	compiled, err := compile(*tree.Scalar)
	if err != nil && tree.Expanded {
		return tree.Errorf(`is no valid expression once its variables are filled in; for their text, quote twice: '"${NAME}"'`)
	}
	if err != nil {
		return tree.Errorf(`%w (a value here is an expression; for literal text, quote it twice: '"some text"')`, err)
	}
	m.parts = append(m.parts, part{before: m.pending, program: compiled, tree: tree})
	m.pending = nil
	return nil
}

// WithoutContent refuses a mapping that would find a name always empty when given no content.
func (m *Mapping) WithoutContent() error {
	for _, p := range m.parts {
		if err := p.program.withoutContent(); err != nil {
			return p.tree.Errorf("%w", err)
		}
	}
	return nil
}

// Build evaluates the mapping, with keys in the file's order. Content may be nil.
func (m *Mapping) Build(e *event.Event, content *event.Content) (json.RawMessage, error) {
	s := newScope(e, content, mappingBudget)
	var built bytes.Buffer
	encoder := json.NewEncoder(&built)
	encoder.SetEscapeHTML(false)
	for _, p := range m.parts {
		built.Write(p.before)
		value, err := p.program.run(s)
		if err == nil {
			err = s.Meter.charge(value, 1)
		}
		if err == nil {
			err = encoder.Encode(value)
		}
		if err != nil {
			return nil, p.tree.Errorf("%w", err)
		}
		built.Truncate(built.Len() - len("\n"))
	}
	return append(built.Bytes(), m.pending...), nil
}
