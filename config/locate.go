package config

import (
	"cmp"
	"fmt"
)

// Locate reads only the keys that say where a running gateway is: listen, tls,
// data_dir and admin. The gateway outlives a mistake in any other.
func Locate(path string) (*Config, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	cfg := defaults()
	if cfg.Root, err = parseRoot(text, path); err != nil {
		return nil, err
	}
	keys := struct {
		Listen  string `yaml:"listen"`
		DataDir string `yaml:"data_dir"`
		Admin   Admin  `yaml:"admin"`
		TLS     TLS    `yaml:"tls"`
	}{cfg.Listen, cfg.DataDir, cfg.Admin, cfg.TLS}
	if err := cfg.Root.decodeCommon(&keys); err != nil {
		return nil, err
	}
	cfg.Listen, cfg.DataDir, cfg.Admin, cfg.TLS = keys.Listen, cfg.Root.Path(keys.DataDir), keys.Admin, keys.TLS
	return cfg, cmp.Or(cfg.checkAddress("listen", cfg.Listen), cfg.validateTLS())
}
