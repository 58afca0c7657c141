package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Load reads and validates a config file and the env file that it names.
func Load(path string, catalog Catalog) (*Config, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	return Parse(text, path, catalog)
}

// Parse is Load for text that would be stored at path.
func Parse(text, path string, catalog Catalog) (*Config, error) {
	root, err := parseRoot(text, path)
	if err != nil {
		return nil, err
	}
	cfg := defaults()
	cfg.Root = root
	root.common = []string{"sources", "destinations", "subscriptions"}
	if err := root.Decode(cfg); err != nil {
		return nil, err
	}
	if cfg.Sources, err = decodeNamed(root, "sources", catalog.source); err != nil {
		return nil, err
	}
	if cfg.Destinations, err = decodeNamed(root, "destinations", catalog.destination); err != nil {
		return nil, err
	}
	if cfg.Subscriptions, err = decodeSubscriptions(root); err != nil {
		return nil, err
	}
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	for _, path := range cfg.paths() {
		*path = root.Path(*path)
	}
	return cfg, nil
}

// parseRoot returns the top level, with the variables of its env file.
func parseRoot(text, path string) (*Section, error) {
	node, err := parseYAML(lineEnds.Replace(text), path)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	root := &Section{node: node, at: location{file: path, line: 1}, dir: dir}
	return root, root.loadEnvFile()
}

func (c *Config) paths() []*string {
	return []*string{&c.DataDir, &c.EnvFile, &c.Queue.RedisCAFile, &c.TLS.CAFile, &c.TLS.CertFile, &c.TLS.KeyFile, &c.Backup.Dir}
}

func (s *Section) loadEnvFile() (err error) {
	var path string
	if err := s.decodeKey("env_file", &path); err != nil || path == "" {
		return err
	}
	if s.env, err = readEnvFile(s.Path(path)); err != nil {
		return s.Errorf("env_file", "%w", err)
	}
	return nil
}

// decodeKey reads one key that decides how the others are read.
func (s *Section) decodeKey(key string, value *string) error {
	node, at := s.find(key)
	if node == nil {
		return nil
	}
	return s.decodeValue(node, at, reflect.ValueOf(value).Elem())
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

// decodeNamed decodes each entry of `sources` or `destinations`. Names are
// folded to lower case, so that retyping one does not orphan its data.
func decodeNamed[T any](root *Section, key string, decode func(string, *Section) (T, error)) ([]T, error) {
	node, at := root.find(key)
	if node == nil {
		return nil, nil
	}
	entries, err := distinctEntries(node, at)
	if err != nil {
		return nil, err
	}
	decoded := make([]T, len(entries))
	for n, e := range entries {
		section := &Section{node: e.value, at: at.child(e.key.Value, e.key.Line), dir: root.dir, env: root.env}
		if !validName.MatchString(e.key.Value) {
			return nil, section.at.errorf("a name is up to 63 letters, digits, - and _, and starts with a letter or digit")
		}
		if decoded[n], err = decode(strings.ToLower(e.key.Value), section); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}

// defaultsOf reads a section's type and returns it with its defaults.
func defaultsOf[T any](section *Section, byType map[string]T) (name string, defaults T, err error) {
	if err := section.decodeKey("type", &name); err != nil {
		return "", defaults, err
	}
	name = strings.ToLower(name)
	defaults, known := byType[name]
	fix := Suggest(name, slices.Collect(maps.Keys(byType)))
	switch {
	case name == "":
		err = section.Errorf("type", "is required; %s", fix)
	case !known:
		err = section.Errorf("type", "%q is not known; %s", name, fix)
	}
	return name, defaults, err
}

func (c Catalog) source(name string, section *Section) (Source, error) {
	typeName, source, err := defaultsOf(section, c.Sources)
	if err != nil {
		return source, err
	}
	err = section.decodeCommon(&source)
	source.Name, source.Type, source.Section = name, typeName, section
	return source, err
}

func (c Catalog) destination(name string, section *Section) (Destination, error) {
	typeName, policy, err := defaultsOf(section, c.Destinations)
	if err != nil {
		return Destination{}, err
	}
	section.kind = policy.Kind
	destination := Destination{Policy: policy}
	err = section.decodeCommon(&destination)
	destination.Name, destination.Type, destination.Section = name, typeName, section
	return destination, err
}
