# module: git
export GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_DATE='2020-01-01 00:00Z' GIT_COMMITTER_DATE='2020-01-01 00:00Z'
export GIT_CONFIG_GLOBAL="$PWD/settings"
git config --global user.name Test
git config --global user.email test@example.invalid
mkdir work
cp -R "$REPOSITORY/examples" work
$RUN sh -ec '
    cd work
    git init -q -b main
    git add .
    git commit -qm First
    git checkout -qb side
    sed -i s/malloc/allocate/ examples/*.c
    git commit -qam Second
    git checkout -q main
    git mv examples/hard hard
    git commit -qm Third
    git merge -q --no-edit side
    git gc -q
    git clone -q --no-local . ../copy
    cd ../copy
    git fsck
    git log --stat -p -M
    git blame examples/cycles.c
    git grep --threads=2 -c allocate'
