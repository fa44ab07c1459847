/* The least that a dynamically linked program costs. */
int main(void)
{
    return 0;
}
