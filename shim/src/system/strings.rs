//! The string functions that the compiler calls, private to the shim.
//!
//! glibc's use AVX, which would destroy the upper halves of vector registers that hold the
//! program's values, and a program may replace them with its own watched code. These use only
//! general registers.

std::arch::global_asm!(
    r#"
    .macro private name
    .globl \name
    .hidden \name
    .type \name, @function
    \name:
    .endm

    private memcpy
    private memmove
        mov rax, rdi
        mov rcx, rdi
        sub rcx, rsi
        cmp rcx, rdx
        jb 4f
        cmp rdx, 256
        jb 2f
        mov rcx, rdx
        rep movsb
        ret
    1:  mov rcx, [rsi]
        mov [rdi], rcx
        add rsi, 8
        add rdi, 8
    2:  sub rdx, 8
        jae 1b
        add rdx, 8
        jz 6f
    3:  movzx ecx, byte ptr [rsi]
        mov [rdi], cl
        inc rsi
        inc rdi
        dec rdx
        jnz 3b
        ret
    4:  cmp rdx, 8
        jb 5f
        sub rdx, 8
        mov rcx, [rsi + rdx]
        mov [rdi + rdx], rcx
        jmp 4b
    5:  sub rdx, 1
        jb 6f
        movzx ecx, byte ptr [rsi + rdx]
        mov [rdi + rdx], cl
        jmp 5b
    6:  ret

    private memset
        mov r8, rdi
        mov eax, esi
        mov rcx, rdx
        rep stosb
        mov rax, r8
        ret

    private memcmp
    private bcmp
        xor eax, eax
        xor r8d, r8d
    1:  cmp r8, rdx
        je 2f
        movzx eax, byte ptr [rdi + r8]
        movzx ecx, byte ptr [rsi + r8]
        inc r8
        sub eax, ecx
        jz 1b
    2:  ret

    private strlen
        mov rax, -1
    1:  inc rax
        cmp byte ptr [rdi + rax], 0
        jne 1b
        ret

    .purgem private
    "#
);
