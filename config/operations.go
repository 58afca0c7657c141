package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/idna"
)

// TLS makes the public listener speak HTTPS, with Domains or with files.
type TLS struct {
	// Domains get their certificates from an ACME server, by default Let's Encrypt.
	Domains      []string `yaml:"domain"`
	Email        string   `yaml:"email"`
	DirectoryURL string   `yaml:"directory_url"`
	// CAFile names the authority of a private ACME server's own certificate.
	CAFile string `yaml:"ca_file"`

	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

// Automatic reports whether certificates come from an ACME server.
func (t TLS) Automatic() bool { return len(t.Domains) > 0 }

// Enabled reports whether the public listener speaks HTTPS.
func (t TLS) Enabled() bool { return t.Automatic() || t.CertFile != "" }

// Backup schedules backups.
type Backup struct {
	// Every is 0 when backups are made only by hand.
	Every time.Duration `yaml:"every"`
	Dir   string        `yaml:"dir"`
	Keep  int           `yaml:"keep" min:"1"`
}

// Alerts says who hears of trouble.
type Alerts struct {
	// To names a stream; empty if no alerts are sent.
	To        string `yaml:"to"`
	Heartbeat URL    `yaml:"heartbeat"`
	// After is how long a destination or the workers must fail before it is trouble.
	After time.Duration `yaml:"after" min:"100ms"`
	// HeldAfter is how long an event may wait for a deploy.
	HeldAfter time.Duration `yaml:"held_after" min:"100ms"`
}

func (c *Config) validateOperations() error {
	c.Backup.Dir = cmp.Or(c.Backup.Dir, filepath.Join(c.DataDir, "backups"))
	if c.Root.Has("backup.keep") && !c.Root.Has("backup.every") {
		return c.Root.Errorf("backup.keep", "counts scheduled backups; add backup.every, such as 24h")
	}
	if 0 < c.Backup.Every && c.Backup.Every < time.Second {
		return c.Root.Errorf("backup.every", "must be at least 1s")
	}
	return cmp.Or(c.validateTLS(), c.validateAlerts())
}

func (c *Config) validateTLS() error {
	t := &c.TLS
	switch {
	case !c.Root.Has("tls"):
		return nil
	case t.Automatic() && t.CertFile+t.KeyFile != "":
		return c.Root.Errorf("tls", "has both domain and certificate files; keep one")
	case !t.Automatic() && (t.CertFile == "" || t.KeyFile == ""):
		return c.Root.Errorf("tls", "needs domain, or both cert_file and key_file")
	case !t.Automatic() && t.Email+t.DirectoryURL+t.CAFile != "":
		return c.Root.Errorf("tls", "email, directory_url and ca_file go with domain, not with cert_file; remove them")
	}
	if _, err := ParseURL(t.DirectoryURL); t.DirectoryURL != "" && err != nil {
		return c.Root.Errorf("tls.directory_url", "%w", err)
	}
	for n, written := range t.Domains {
		domain, err := idna.Lookup.ToASCII(strings.TrimSuffix(strings.TrimSpace(written), "."))
		// No top-level domain ends in a digit, and every IPv4 address does.
		if err != nil || !strings.Contains(domain, ".") || strings.TrimRight(domain, "0123456789") != domain {
			return c.Root.Errorf("tls.domain", "%q is not a domain; write one such as hooks.example.com, with no scheme, port or *", written)
		}
		t.Domains[n] = domain
	}
	if !c.Root.Has("listen") {
		// ACME servers and Willo call no other port.
		c.Listen = ":443"
	}
	return nil
}

func (c *Config) validateAlerts() error {
	c.Alerts.To = strings.ToLower(c.Alerts.To)
	var streams []string
	for _, d := range c.Destinations {
		if d.Kind == Stream {
			streams = append(streams, d.Name)
		}
		if d.Name != c.Alerts.To && d.Match.NamesAlerts() {
			return d.Section.Errorf("match.types", "alerts go only to the destination that alerts.to names; add `alerts: {to: %s}`", d.Name)
		}
	}
	if c.Alerts.To != "" && !slices.Contains(streams, c.Alerts.To) {
		return c.Root.Errorf("alerts.to", "%q is not a destination that takes single events, such as a webhook or Slack; %s", c.Alerts.To, Suggest(c.Alerts.To, streams))
	}
	return nil
}

// NamesAlerts reports whether the match lists a type of alert.
func (m Match) NamesAlerts() bool {
	return slices.ContainsFunc(m.Types, func(name string) bool { return strings.HasPrefix(strings.ToLower(name), "alert.") })
}
