package config

import (
	"errors"
	"net/netip"
	"strings"
	"time"
)

// minSealingSecret keeps a copy of the database from being worth a guessing attack.
const minSealingSecret = 16

// Subscriptions switches on the REST Hooks API.
type Subscriptions struct {
	// Secret seals each subscription's URL and signing secret. The first seals; any opens.
	Secret    []Secret `yaml:"secret" required:"true"`
	MaxPerKey int      `yaml:"max_per_key" min:"1"`
	// Allow lists the ranges that targets may be in, over HTTP too, though they are not public.
	Allow []Network `yaml:"allow"`

	Timeout     time.Duration `yaml:"timeout"     min:"1ms"`
	Concurrency int           `yaml:"concurrency" min:"1"`
	Retry       Retry         `yaml:"retry"`
}

// Network is a range of addresses, written "10.0.0.0/8", or a single address.
type Network netip.Prefix

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	prefix, err := netip.ParsePrefix(written)
	if address, single := netip.ParseAddr(written); single == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return errors.New("must be an address or a range, such as 10.0.0.7 or 10.0.0.0/24")
	}
	*n = Network(prefix)
	return nil
}
