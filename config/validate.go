package config

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
)

func (c *Config) validate() error {
	if err := cmp.Or(c.checkAddress("listen", c.Listen), c.checkAddress("admin.listen", c.Admin.Listen)); err != nil {
		return err
	}
	names := make([]string, len(c.Sources))
	for n, source := range c.Sources {
		names[n] = source.Name
		if slices.Contains(source.Secrets, "") {
			return source.Section.Errorf("secrets", "a secret is empty; give its variable the secret that the CMS showed when you registered the webhook")
		}
	}
	for n := range c.Destinations {
		if err := c.Destinations[n].validate(names); err != nil {
			return err
		}
	}
	return c.validateOperations()
}

func (c *Config) checkAddress(key, address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return c.Root.Errorf(key, `%q is not an address; write ":8080" or "127.0.0.1:8080"`, address)
	}
	return nil
}

func (d *Destination) checkEntries(key string, entries []string) error {
	if slices.ContainsFunc(entries, func(entry string) bool { return strings.TrimSpace(entry) == "" }) {
		return d.Section.Errorf("match."+key, "an entry is empty; remove it, or give it or its variable a value")
	}
	return nil
}

func (d *Destination) validate(sources []string) error {
	if err := cmp.Or(
		d.checkEntries("sources", d.Match.Sources), d.checkEntries("types", d.Match.Types),
		d.checkEntries("collections", d.Match.Collections), d.checkEntries("locales", d.Match.Locales),
	); err != nil {
		return err
	}
	for n, name := range d.Match.Sources {
		d.Match.Sources[n] = strings.ToLower(name)
		if !slices.Contains(sources, d.Match.Sources[n]) {
			return d.Section.Errorf("match.sources", "no source is named %q; %s", name, Suggest(name, sources))
		}
	}
	switch {
	case d.Kind == Index && len(d.Match.Types) > 0:
		return d.Section.Errorf("match.types", "an index needs every publish and removal; remove this key")
	case d.Kind == Trigger && len(sources) > 1 && len(d.Match.Sources) == 0:
		return d.Section.Errorf("match.sources", "with several sources a trigger must name its own, so that one site's edit does not rebuild another; %s", Suggest("", sources))
	case d.Retry.First > d.Retry.Max && d.Section.Has("retry.first") && d.Section.Has("retry.max"):
		return d.Section.Errorf("retry.first", "is longer than retry.max; shorten it")
	case d.Quiet > d.MaxWait && d.Section.Has("quiet") && !d.Section.Has("max_wait"):
		return d.Section.Errorf("quiet", "is longer than the default max_wait of %s; set max_wait too", d.MaxWait)
	}
	if d.Section.Has("retry.first") {
		d.Retry.Max = max(d.Retry.Max, d.Retry.First)
	}
	return nil
}
