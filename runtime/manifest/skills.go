package manifest

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/revision"
)

// An artifact is where v1alpha3 gets a skill or a plugin from.
type artifact struct {
	yamlfile.Value
	OCI string `yaml:"oci"`
	Git *struct {
		yamlfile.Value
		URL    string `yaml:"url,required"`
		Commit string `yaml:"commit,required"`
	} `yaml:"git"`
	Bucket *struct {
		S3 *struct {
			Endpoint  string `yaml:"endpoint,required"`
			Bucket    string `yaml:"bucket,required"`
			Key       string `yaml:"key,required"`
			VersionID string `yaml:"versionId,required"`
			Region    string `yaml:"region"`
		} `yaml:"s3,required"`
	} `yaml:"bucket"`
	Directory string `yaml:"directory"` // ours
	Path      string `yaml:"path"`
}

// skillRefs is v1alpha2's list of skills.
type skillRefs struct {
	yamlfile.Value
	Refs    []string `yaml:"refs" max:"20"`
	GitRefs []struct {
		yamlfile.Value
		URL  string `yaml:"url,required"`
		Ref  string `yaml:"ref"`
		Path string `yaml:"path"`
		Name string `yaml:"name"`
	} `yaml:"gitRefs" max:"20"`
	S3Refs []struct {
		yamlfile.Value
		URI    string `yaml:"uri,required"`
		Region string `yaml:"region"`
		Name   string `yaml:"name"`
	} `yaml:"s3Refs" max:"20"`
	GitAuthSecretRef   *nameRef  `yaml:"gitAuthSecretRef"`
	ImagePullSecrets   []nameRef `yaml:"imagePullSecrets" max:"20"`
	InsecureSkipVerify unread    `yaml:"insecureSkipVerify"`
	InitContainer      unread    `yaml:"initContainer"`
}

func (s *skillRefs) lint(l *linter) {
	if s == nil {
		return
	}
	if s.GitAuthSecretRef != nil {
		l.needs(s.GitAuthSecretRef.Name, "token", "ssh-privatekey")
	}
	for _, secret := range s.ImagePullSecrets {
		l.needs(secret.Name, ".dockerconfigjson")
	}
}

func (a *artifact) lint(l *linter) {
	if a == nil {
		return
	}
	l.exactlyOne(a.Value, "oci", "git", "bucket", "directory")
	if a.OCI != "" && !isPinned(a.OCI) {
		l.invalid(a.Field("oci"), "oci must end in @sha256: and 64 hex digits")
	}
	if git := a.Git; git != nil {
		l.url(git.Field("url"))
		if !isHTTP(git.URL) {
			l.fail(git.Field("url"), "git.url must be an http:// or https:// URL")
		}
		if len(git.Commit) != 40 && len(git.Commit) != 64 || !isHex(git.Commit) {
			l.fail(git.Field("commit"), "git.commit must be a whole commit id: 40 or 64 hex digits")
		}
	}
}

func (c *compilation) source(a *artifact) revision.Source {
	source := revision.Source{OCI: a.OCI, Path: c.subPath(a.Field("path"), a.Path)}
	switch {
	case a.Git != nil:
		source.Git = &revision.GitSource{URL: a.Git.URL, Commit: a.Git.Commit}
	case a.Bucket != nil:
		source.S3 = (*revision.S3Source)(a.Bucket.S3)
	case a.Directory != "":
		source.Directory = c.folderBeside(a.Field("directory"))
	}
	return source
}

func (c *compilation) subPath(at yamlfile.Value, text string) string {
	if len(text) > 1024 || path.IsAbs(text) || slices.Contains(strings.Split(text, "/"), "..") {
		c.fail(Compatible, at, "path must be relative, without .., and at most 1024 characters")
	}
	return text
}

// folderBeside returns the folder that a manifest names, relative to its own file.
func (c *compilation) folderBeside(at yamlfile.Value) string {
	c.warn(Compatible, at, "a local folder is a source only for Bridle; kagent needs an image, a commit or a bucket")
	if filepath.IsAbs(at.Scalar()) {
		return c.folder(at, at.Scalar())
	}
	return c.folder(at, filepath.Join(filepath.Dir(at.File), at.Scalar()))
}

func (c *compilation) folder(at yamlfile.Value, dir string) string {
	absolute, err := filepath.Abs(dir)
	if info, statErr := os.Stat(absolute); err != nil || statErr != nil || !info.IsDir() {
		c.fail(ResolvedRefs, at, "there is no folder %.300q", dir)
	}
	return absolute
}

// addSkill adds a skill, from the folder that --skill gives if there is one.
func (c *compilation) addSkill(plugins *revision.Plugins, at yamlfile.Value, name string, source func() revision.Source) {
	switch dir := c.options.Skills[name]; {
	case !isName(name):
		c.fail(Compatible, at, "%.64q cannot be the name of a skill, which is also that of its folder", name)
	case slices.ContainsFunc(plugins.Skills, func(skill revision.Skill) bool { return skill.Name == name }):
		c.fail(Compatible, at, "two skills are named %q", name)
	case dir != "":
		plugins.Skills = append(plugins.Skills, revision.Skill{Name: name, Source: revision.Source{Directory: c.folder(at, dir)}})
	default:
		plugins.Skills = append(plugins.Skills, revision.Skill{Name: name, Source: source()})
	}
}

func (c *compilation) plugins(t *agentTemplate) *revision.Plugins {
	if len(t.Skills)+len(t.Plugins) == 0 {
		return nil
	}
	plugins := &revision.Plugins{}
	for _, skill := range t.Skills {
		c.addSkill(plugins, skill.Value, skill.Name, func() revision.Source { return c.source(skill.Source) })
	}
	for _, plugin := range t.Plugins {
		plugins.Plugins = append(plugins.Plugins, revision.Plugin{Source: c.source(plugin.Source), Skills: plugin.Skills})
	}
	return plugins
}

func (c *compilation) skillRefs(from *resource, refs *skillRefs) *revision.Plugins {
	if refs == nil || len(refs.Refs)+len(refs.GitRefs)+len(refs.S3Refs) == 0 {
		return nil
	}
	if value := refs.Field("insecureSkipVerify"); value.Exists() && value.Scalar() != "false" && c.options.Mode == Run {
		c.warn(Compatible, value, "skills.insecureSkipVerify has no effect: skills are fetched with this machine's own trust")
	}
	plugins := &revision.Plugins{}
	for _, at := range refs.Field("refs").Items() {
		image, _, _ := strings.Cut(at.Scalar(), "@")
		name, _, _ := strings.Cut(path.Base(image), ":")
		c.addSkill(plugins, at, name, func() revision.Source {
			if strings.HasPrefix(image, "./") || strings.HasPrefix(image, "../") {
				return revision.Source{Directory: c.folderBeside(at)}
			}
			return revision.Source{OCI: at.Scalar(), Login: c.registryLogin(from, refs.ImagePullSecrets)}
		})
	}
	for _, ref := range refs.GitRefs {
		address, _, _ := strings.Cut(ref.URL, "?")
		name := cmp.Or(ref.Name, path.Base(cmp.Or(strings.Trim(ref.Path, "/"), strings.TrimSuffix(address, ".git"))))
		c.addSkill(plugins, ref.Value, name, func() revision.Source {
			return revision.Source{
				Git: &revision.GitSource{URL: ref.URL, Ref: cmp.Or(ref.Ref, "main")}, Path: c.subPath(ref.Field("path"), ref.Path),
				Login: c.gitLogin(from, refs.GitAuthSecretRef, ref.URL),
			}
		})
	}
	for _, ref := range refs.S3Refs {
		location, ok := strings.CutPrefix(ref.URI, "s3://")
		if !ok {
			c.fail(Compatible, ref.Field("uri"), "uri must start with s3://")
		}
		bucket, object, _ := strings.Cut(location, "/")
		name := path.Base(location)
		for _, extension := range []string{".tar.gz", ".tgz", ".zip"} {
			name = strings.TrimSuffix(name, extension)
		}
		c.addSkill(plugins, ref.Value, cmp.Or(ref.Name, name), func() revision.Source {
			return revision.Source{S3: &revision.S3Source{Bucket: bucket, Key: object, Region: ref.Region}}
		})
	}
	return plugins
}

func (c *compilation) registryLogin(from *resource, secrets []nameRef) *revision.Login {
	if len(secrets) == 0 {
		return nil
	}
	login := &revision.Login{}
	for _, secret := range secrets {
		login.DockerConfigs = append(login.DockerConfigs, c.loginSecret(from, &secret, ".dockerconfigjson"))
	}
	return login
}

func (c *compilation) gitLogin(from *resource, secret *nameRef, address string) *revision.Login {
	switch {
	case secret == nil:
		return nil
	case isHTTP(address):
		return &revision.Login{Token: c.loginSecret(from, secret, "token")}
	}
	return &revision.Login{SSHKey: c.loginSecret(from, secret, "ssh-privatekey")}
}

func (c *compilation) loginSecret(from *resource, secret *nameRef, field string) string {
	return c.optionalSecret(from, secret.Value, key{kindSecret, from.namespace, secret.Name}, field, "this machine's own login is used")
}

func skillNames(plugins *revision.Plugins) (names []string) {
	for _, skill := range cmp.Or(plugins, &revision.Plugins{}).Skills {
		names = append(names, skill.Name)
	}
	return names
}
