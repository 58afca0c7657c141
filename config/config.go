// Package config loads the YAML file, validates the keys that all sources and
// destinations share, and masks secrets. Each adapter and destination decodes
// its own keys from its Section.
package config

import "time"

// Config is a loaded, validated configuration. Its paths are absolute.
type Config struct {
	Listen  string `yaml:"listen"`
	DataDir string `yaml:"data_dir"`
	EnvFile string `yaml:"env_file"`
	Log     Log    `yaml:"log"`
	Admin   Admin  `yaml:"admin"`
	Queue   Queue  `yaml:"queue"`
	TLS     TLS    `yaml:"tls"`
	Backup  Backup `yaml:"backup"`
	Alerts  Alerts `yaml:"alerts"`
	// Retention is how long history is kept, and with it the ids that reveal a duplicate.
	Retention time.Duration `yaml:"retention" min:"7d"`

	// Sources and Destinations are in the file's order.
	Sources      []Source
	Destinations []Destination
	// Subscriptions is nil unless the file has the key.
	Subscriptions *Subscriptions
	// Root locates errors in the top-level keys.
	Root *Section
}

// Log says how much is logged, and in what form.
type Log struct {
	Level  string `yaml:"level"  oneof:"debug info warn error"`
	Format string `yaml:"format" oneof:"text json"`
}

// Admin configures the listener of the admin API and the dashboard.
type Admin struct {
	Listen string `yaml:"listen"`
	Token  Secret `yaml:"token"`
}

// Queue chooses the runner.
type Queue struct {
	// Redis is empty when workers run inside the gateway.
	Redis Secret `yaml:"redis"`
	// RedisCAFile names the authority of a Redis with a private certificate.
	RedisCAFile string `yaml:"redis_ca_file"`
	// WorkerConcurrency is how many batches one worker process runs at a time.
	WorkerConcurrency int `yaml:"worker_concurrency" min:"1"`
}

// Source holds the keys that every source has.
type Source struct {
	Type    string   `yaml:"type"`
	Secrets []Secret `yaml:"secrets"`
	// SiteURL is the public origin of the site; nil if not set.
	SiteURL   *URL          `yaml:"site_url"`
	SyncEvery time.Duration `yaml:"sync_every" min:"1ms"`
	// Settle is how long what can be read may lag behind the webhooks.
	Settle time.Duration `yaml:"settle"`

	Name    string
	Section *Section
}

// Catalog gives the defaults of each type of source and destination, by type name.
type Catalog struct {
	Sources      map[string]Source
	Destinations map[string]Policy
}

// SourceDefaults returns the defaults that most types of source keep.
func SourceDefaults() Source {
	return Source{SyncEvery: 5 * time.Minute, Settle: 30 * time.Second}
}

func defaults() *Config {
	return &Config{
		Listen:  ":8080",
		DataDir: "data",
		Log:     Log{Level: "info", Format: "text"},
		Admin:   Admin{Listen: "127.0.0.1:8081"},
		Queue:   Queue{WorkerConcurrency: 512},
		Backup:  Backup{Keep: 7},
		Alerts:  Alerts{After: 2 * time.Minute, HeldAfter: 24 * time.Hour},

		Retention: 30 * 24 * time.Hour,
	}
}
