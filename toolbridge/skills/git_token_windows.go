package skills

import "os/exec"

// readToken is the shell's side of offerToken.
const readToken = `token=$BRIDLE_GIT_TOKEN`

// offerToken uses the environment, since a child inherits no numbered descriptor on Windows.
func offerToken(git *exec.Cmd, token string) (stop func(), err error) {
	git.Env = append(git.Env, "BRIDLE_GIT_TOKEN="+token)
	return func() {}, nil
}
