package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// The YAML library cannot expand variables, name a key's path or keep a secret
// out of its errors, so values are assigned here.

type field struct {
	key   string
	tag   reflect.StructTag
	value reflect.Value
}

func fieldsOf(value reflect.Value) []field {
	var fields []field
	for declared, member := range value.Fields() {
		switch key := declared.Tag.Get("yaml"); key {
		case "":
		case ",inline":
			fields = append(fields, fieldsOf(member)...)
		default:
			fields = append(fields, field{key, declared.Tag, member})
		}
	}
	return fields
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for n, f := range fields {
		keys[n] = f.key
	}
	return keys
}

// decodeStruct assigns a mapping's keys. Keys for which elsewhere is true are
// decoded by someone else; siblings are offered as fixes for a misspelt one.
func (s *Section) decodeStruct(node *yaml.Node, at location, target reflect.Value, elsewhere func(string) bool, siblings []string) error {
	entries, err := distinctEntries(node, at)
	if err != nil {
		return err
	}
	fields := fieldsOf(target)
	keys := keysOf(fields)
	lines := map[string]int{}
	for _, e := range entries {
		key := strings.ToLower(e.key.Value)
		keyAt := at.child(e.key.Value, e.key.Line)
		lines[key] = e.key.Line
		if n := slices.Index(keys, key); n >= 0 {
			if err := s.decodeField(e.value, keyAt, fields[n]); err != nil {
				return err
			}
		} else if elsewhere == nil || !elsewhere(key) {
			return keyAt.errorf("unknown key; %s", Suggest(key, slices.Concat(keys, siblings)))
		}
	}
	for _, f := range fields {
		if f.tag.Get("required") == "" || !f.value.IsZero() {
			continue
		}
		if line, present := lines[f.key]; present {
			return at.child(f.key, line).errorf("is empty; give it, or its variable, a value")
		}
		return at.child(f.key, at.line).errorf("is required; add it")
	}
	return nil
}

func (s *Section) decodeField(node *yaml.Node, at location, f field) error {
	if kinds := f.tag.Get("kind"); kinds != "" && !slices.Contains(strings.Fields(kinds), string(s.kind)) {
		return at.errorf("does not apply to a destination of kind %s; remove it", s.kind)
	}
	if err := s.decodeValue(node, at, f.value); err != nil {
		return err
	}
	if least := f.tag.Get("min"); least != "" {
		bound := reflect.New(f.value.Type()).Elem()
		if err := assign(least, bound); err != nil || f.value.Int() < bound.Int() {
			return at.errorf("must be at least %s", least)
		}
	}
	if words := strings.Fields(f.tag.Get("oneof")); len(words) > 0 {
		word := strings.ToLower(f.value.String())
		if !slices.Contains(words, word) {
			return at.errorf("%q is not known; %s", f.value.String(), Suggest(word, words))
		}
		f.value.SetString(word)
	}
	return nil
}

func (s *Section) decodeValue(node *yaml.Node, at location, target reflect.Value) error {
	if isNull(node) {
		return nil
	}
	switch destination := target.Addr().Interface().(type) {
	case *Tree:
		tree, err := s.decodeTree(node, at)
		*destination = tree
		s.maskVariables(node)
		return err
	case encoding.TextUnmarshaler:
		return s.decodeScalar(node, at, target)
	}
	switch target.Kind() {
	case reflect.Pointer:
		return s.decodePointer(node, at, target)
	case reflect.Struct:
		return s.decodeStruct(node, at, target, nil, nil)
	case reflect.Slice:
		return s.decodeList(node, at, target)
	case reflect.Map:
		return s.decodeMap(node, at, target)
	default:
		return s.decodeScalar(node, at, target)
	}
}

// decodePointer leaves the pointer nil when the value is empty text.
func (s *Section) decodePointer(node *yaml.Node, at location, target reflect.Value) error {
	value := reflect.New(target.Type().Elem())
	if err := s.decodeValue(node, at, value.Elem()); err != nil {
		return err
	}
	if text, _ := s.env.expand(node.Value); text != "" || node.Kind != yaml.ScalarNode {
		target.Set(value)
	}
	return nil
}

func (s *Section) decodeList(node *yaml.Node, at location, target reflect.Value) error {
	items := itemsOf(node)
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for n, item := range items {
		at.line = item.Line
		if err := s.decodeValue(item, at, target.Index(n)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Section) decodeMap(node *yaml.Node, at location, target reflect.Value) error {
	entries, err := distinctEntries(node, at)
	if err != nil {
		return err
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, e := range entries {
		value := reflect.New(target.Type().Elem()).Elem()
		if err := s.decodeValue(e.value, at.child(e.key.Value, e.key.Line), value); err != nil {
			return err
		}
		target.SetMapIndex(reflect.ValueOf(e.key.Value), value)
	}
	return nil
}

func (s *Section) decodeScalar(node *yaml.Node, at location, target reflect.Value) error {
	if node.Kind != yaml.ScalarNode {
		return at.errorf("must be a single value, not a list or mapping")
	}
	text, err := s.env.expand(node.Value)
	if err == nil && target.Type() == reflect.TypeFor[Secret]() {
		err = s.env.checkSecret(node.Value)
	}
	if err == nil && text != "" {
		err = assign(text, target)
	}
	if err != nil {
		return at.errorf("%w", err)
	}
	switch value := target.Interface().(type) {
	case Secret:
		s.AddSecret(value)
	case URL:
		s.AddURL(value)
	}
	return nil
}

// assign parses text into a value. Its errors never quote the text.
func assign(text string, target reflect.Value) (err error) {
	switch destination := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return destination.UnmarshalText([]byte(text))
	case *time.Duration:
		*destination, err = ParseDuration(text)
		return err
	case *int:
		if *destination, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || *destination < 0 {
			return errors.New("must be a whole number, 0 or more")
		}
	case *bool:
		if yaml.Unmarshal([]byte(strings.ToLower(text)), destination) != nil {
			return errors.New("must be true or false")
		}
	default:
		if target.Kind() != reflect.String {
			return fmt.Errorf("cannot be read into a %s", target.Type())
		}
		// A pasted secret often brings a space or a line end with it.
		if target.Type() == reflect.TypeFor[Secret]() {
			text = strings.TrimSpace(text)
		}
		target.SetString(text)
	}
	return nil
}

func (s *Section) decodeTree(node *yaml.Node, at location) (Tree, error) {
	tree := Tree{at: at}
	switch {
	case isNull(node):
	case node.Kind == yaml.ScalarNode:
		text, err := s.env.expand(node.Value)
		if err != nil {
			return tree, at.errorf("%w", err)
		}
		tree.Scalar, tree.Expanded = &text, text != node.Value
	case node.Kind == yaml.SequenceNode:
		if len(node.Content) == 0 {
			tree.Empty = "[]"
		}
		for n, item := range node.Content {
			value, err := s.decodeTree(item, at.child(strconv.Itoa(n), item.Line))
			if err != nil {
				return tree, err
			}
			tree.Items = append(tree.Items, value)
		}
	default:
		entries, err := distinctEntries(node, at)
		if err != nil {
			return tree, err
		}
		if len(entries) == 0 {
			tree.Empty = "{}"
		}
		for _, e := range entries {
			value, err := s.decodeTree(e.value, at.child(e.key.Value, e.key.Line))
			if err != nil {
				return tree, err
			}
			tree.Fields = append(tree.Fields, TreeField{Name: e.key.Value, Value: value})
		}
	}
	return tree, nil
}
